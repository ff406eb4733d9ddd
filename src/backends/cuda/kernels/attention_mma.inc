// Flash attention's two products on tensor cores, after FlashAttention-2 (Dao, 2023). Each warp owns kBlocks blocks of
// 16 rows, and keeps their scores and results in registers: a fragment of sums is laid out as the next product's
// operand is.
//
// The kernel first defines kBlocks, kTile (the owned rows), kStep (the visited rows of one step), kHalves (or else
// bfloat16) and the shared array `tiles`. A tile is an offset into that, with rows of kWidth numbers, a multiple of 64.
// Chunk c of row r lies at c ^ r % 8, so that ldmatrix meets no bank twice and no room is wasted.
#ifndef ATTENTION_MMA_INC
#define ATTENTION_MMA_INC

#include "attention_rounded.inc"

using Scores = vec4[kBlocks][kStep / 8];

SHARED(ivec2, row_partners, kTile)
Span common_partners;  // Of all this thread's rows.

// A thread has two rows of each block. This is the number of its `i`th in the tile.
FN int own_row(int i) { return subgroup_index() * 16 * kBlocks + 8 * i + lane_index() / 4; }
// The column of a fragment's member, in the `n`th fragment of a row.
FN int fragment_column(int n, int member) { return 8 * n + lane_index() % 4 * 2 + member % 2; }

template <int kCount>
FN void clear(vec4 (&sums)[kBlocks][kCount]) {
  UNROLL for (int i = 0; i < kBlocks * kCount; ++i) sums[i / kCount][i % kCount] = vec4(0.0F);
}

// What is not present becomes zeros.
template <int kRows, int kWidth>
FN void start_copy(int tile, Rows rows, int first_chunk = 0) {
  const int row = thread_index() / 8;
  const int chunk = thread_index() % 8;
  UNROLL for (int down = 0; down < kRows; down += kThreads / 8) {
    const Word4s from = ROW(Word4s, rows.chunks, row + down, rows.stride);
    UNROLL for (int across = 0; across < kWidth / 8; across += 8) {
      copy_async(tiles + (tile + (row + down) * (kWidth / 8) + across + (chunk ^ row % 8)),
                 from.at + (first_chunk + chunk) + across, has_chunk(rows, row + down, first_chunk + chunk + across));
    }
  }
}

FN void finish_copies() {
  commit_copies();
  wait_for_copies<0>();
  sync_group();
}

// This lane's address for a square of 16 x 16, whose quarters come down and then across, or else across and then down.
template <int kWidth>
FN const void* square_at(int tile, int row, int column, bool down_first) {
  const uint lane = lane_index();
  const uint lane_row = down_first ? lane % 16 : lane % 8 + lane / 16 * 8;
  const uint lane_chunk = down_first ? lane / 16 : lane / 8 % 2;
  const int own_part = lane_row * (kWidth / 8) + ((column / 8 % 8 + lane_chunk) ^ lane % 8);
  return &tiles[own_part + tile + row * (kWidth / 8) + column / 64 * 8];
}

// Two neighbouring fragments of sums.
FN void multiply_square(vec4* sums, uvec4 a, uvec4 b) {
  if constexpr (kHalves) {
    mma_f16(sums[0], a, uvec2(b.x, b.y));
    mma_f16(sums[1], a, uvec2(b.z, b.w));
  } else {
    mma_bf16(sums[0], a, uvec2(b.x, b.y));
    mma_bf16(sums[1], a, uvec2(b.z, b.w));
  }
}

// Each owned row times each visited one.
template <int kWidth>
FN void multiply_rows(Scores& products, int own_tile, int other_tile) {
  clear(products);
  UNROLL for (int column = 0; column < kWidth; column += 16) {
    uvec4 own[kBlocks];
    UNROLL for (int block = 0; block < kBlocks; ++block) {
      own[block] = load_matrices(square_at<kWidth>(own_tile, (subgroup_index() * kBlocks + block) * 16, column, true));
    }
    UNROLL for (int row = 0; row < kStep; row += 16) {
      const uvec4 other = load_matrices(square_at<kWidth>(other_tile, row, column, false));
      UNROLL for (int block = 0; block < kBlocks; ++block)
          multiply_square(&products[block][row / 8], own[block], other);
    }
  }
}

FN uint round_pair(float first, float second) {
  return kHalves ? packHalf2x16(vec2(first, second)) : pack_narrow(vec2(first, second));
}

// sums += factors times the tile's first 8 kCount columns.
template <int kWidth, int kCount>
FN void add_weighted_rows(vec4 (&sums)[kBlocks][kCount], const Scores& factors, int tile) {
  UNROLL for (int row = 0; row < kStep; row += 16) {
    uvec4 own[kBlocks];
    UNROLL for (int block = 0; block < kBlocks; ++block) {
      const vec4 low = factors[block][row / 8];
      const vec4 high = factors[block][row / 8 + 1];
      own[block] = uvec4(round_pair(low.x, low.y), round_pair(low.z, low.w), round_pair(high.x, high.y),
                         round_pair(high.z, high.w));
    }
    UNROLL for (int column = 0; column < 8 * kCount; column += 16) {
      const uvec4 other = load_matrices_transposed(square_at<kWidth>(tile, row, column, true));
      UNROLL for (int block = 0; block < kBlocks; ++block) multiply_square(&sums[block][column / 8], own[block], other);
    }
  }
}

// Calls visit(i, n, member) for each of a thread's numbers, where i counts its rows.
template <int kCount, class Visit>
FN void for_each_number(Visit visit) {
  UNROLL for (int n = 0; n < kCount; ++n) { UNROLL for (int j = 0; j < 4 * kBlocks; ++j) visit(j / 2, n, j % 4); }
}

FN void turn_into_scores(Scores& products) {
  for_each_number<kStep / 8>([&](int i, int n, int member) { products[i / 2][n][member] *= score_scale; });
  if (soft_cap == 0.0F) return;
  for_each_number<kStep / 8>(
      [&](int i, int n, int member) { products[i / 2][n][member] = capped(products[i / 2][n][member]); });
}

FN void find_partners(bool owns_keys) {
  if (thread_index() < kTile) {
    const Span span = partners_of(owned.begin + thread_index(), owns_keys);
    row_partners[thread_index()] = ivec2(span.begin, span.end);
  }
  sync_group();
  common_partners = visited;
  UNROLL for (int i = 0; i < 2 * kBlocks; ++i) {
    const ivec2 span = row_partners[own_row(i)];
    common_partners = span_of(max(common_partners.begin, span.x), min(common_partners.end, span.y));
  }
}

// Most steps hide nothing, and pay only for finding that out.
FN void hide(Scores& numbers, int first, float hidden) {
  if (common_partners.begin <= first && first + kStep <= common_partners.end) return;
  for_each_number<kStep / 8>([&](int i, int n, int member) {
    const ivec2 span = row_partners[own_row(i)];
    if (!holds(span_of(span.x, span.y), first + fragment_column(n, member))) numbers[i / 2][n][member] = hidden;
  });
}

// A thread's share of its `i`th row, which is a key's or a query's.
template <int kCount>
FN void store_row(Floats matrix, int width, bool narrow, bool of_keys, const vec4 (&sums)[kBlocks][kCount], int i,
                  float factor) {
  const int index = owned.begin + own_row(i);
  if (index >= owned.end) return;
  const Head head = any_head(matrix, of_keys ? key_head_index(index) : query_head_index(index), width, width, narrow);
  UNROLL for (int n = 0; n < kCount; ++n) {
    const vec4 sum = sums[i / 2][n];
    store_two(head, fragment_column(column_block * kCount + n, 0),
              factor * (i % 2 == 0 ? vec2(sum.x, sum.y) : vec2(sum.z, sum.w)));
  }
}

#endif
