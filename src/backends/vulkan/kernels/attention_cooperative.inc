// Flash attention's two products with cooperative matrices, on a tile of 64 owned rows by 64 visited ones. Results stay
// in matrices, whose layout is unknown, so products pass through shared memory, where two threads work on each row.
//
// Visited rows are staged a slab of 64 columns at a time, so a head may have any size. Owned rows come straight from
// memory, where a tile's spare rows follow them. The kernel first defines kSlabs, its slabs of result columns.
#ifndef ATTENTION_COOPERATIVE_INC
#define ATTENTION_COOPERATIVE_INC

#include "attention_rounded.inc"

CONSTANT int kTile = 64;
CONSTANT int kSubgroups = kThreads / kLanes;
// The matrices that a subgroup has of a square of kTile.
CONSTANT int kPieces = (kTile / kMatrixM) * (kTile / kMatrixN) / kSubgroups;
// Each has one chunk more than it needs, which spreads the rows over the banks.
CONSTANT int kStagedStride = 9;
CONSTANT int kBoardStride = 17;
CONSTANT int kFadingChunk = 8;

SHARED(uvec4, staged, kTile* kStagedStride)
// A row holds its products in float32. Then it holds its factors in float16 and, from kFadingChunk on, 16 copies of the
// fading of its earlier sums. At the end it holds results.
SHARED(uvec4, board, kTile* kBoardStride)

#define LEFT coopmat<float16_t, gl_ScopeSubgroup, kMatrixM, kMatrixK, gl_MatrixUseA>
#define RIGHT coopmat<float16_t, gl_ScopeSubgroup, kMatrixK, kMatrixN, gl_MatrixUseB>
#define SUMS coopmat<float, gl_ScopeSubgroup, kMatrixM, kMatrixN, gl_MatrixUseAccumulator>

SUMS sums[kSlabs * kPieces];
int own_row = thread_index() / 2;
int own_half = thread_index() % 2;

// A subgroup's pieces share their rows as far as they can.
FN int piece_row(int piece) { return (subgroup_index() * kPieces + piece) / (kTile / kMatrixN) * kMatrixM; }
FN int piece_column(int piece) { return (subgroup_index() * kPieces + piece) % (kTile / kMatrixN) * kMatrixN; }
FN bool starts_rows(int piece) { return piece % (kTile / kMatrixN) == 0; }

FN void put_on_board(SUMS matrix, int piece) {
  coopMatStore(matrix, board, piece_row(piece) * kBoardStride + piece_column(piece) / 4, kBoardStride,
               gl_CooperativeMatrixLayoutRowMajor);
}

FN void stage(Rows rows, int first_chunk) {
  const int chunk = thread_index() % 8;
  uvec4 loaded[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    const int row = thread_index() / 8 + 16 * i;
    loaded[i] = uvec4(0U);
    if (has_chunk(rows, row, first_chunk + chunk)) loaded[i] = rows.chunks.at[row * rows.stride + first_chunk + chunk];
  }
  sync_group();
  UNROLL for (int i = 0; i < 4; ++i) staged[(thread_index() / 8 + 16 * i) * kStagedStride + chunk] = loaded[i];
  sync_group();
}

FN void clear_sums() { UNROLL for (int i = 0; i < kSlabs * kPieces; ++i) sums[i] = SUMS(0.0F); }

// The visited row that a thread's `i`th number belongs to.
FN int visited_place(int i) { return 32 * own_half + i; }

// Gives each thread its half of a row of products.
FN void multiply_rows(INOUT_ARRAY(vec4, numbers, 8), Rows own, Rows other, int width) {
  SUMS products[kPieces];
  UNROLL for (int piece = 0; piece < kPieces; ++piece) products[piece] = SUMS(0.0F);
  for (int slab = 0; slab < width; slab += kTile) {
    stage(other, slab / 8);
    for (int depth = 0; depth < min(kTile, width - slab); depth += kMatrixK) {
      LEFT left;
      UNROLL for (int piece = 0; piece < kPieces; ++piece) {
        if (starts_rows(piece)) {
          coopMatLoad(left, own.chunks.at, piece_row(piece) * own.stride + (slab + depth) / 8, own.stride,
                      gl_CooperativeMatrixLayoutRowMajor);
        }
        RIGHT right;
        coopMatLoad(right, staged, piece_column(piece) * kStagedStride + depth / 8, kStagedStride,
                    gl_CooperativeMatrixLayoutColumnMajor);
        products[piece] = coopMatMulAdd(left, right, products[piece]);
      }
    }
  }
  UNROLL for (int piece = 0; piece < kPieces; ++piece) put_on_board(products[piece], piece);
  sync_group();
  UNROLL for (int i = 0; i < 8; ++i) numbers[i] = uintBitsToFloat(board[own_row * kBoardStride + 8 * own_half + i]);
}

FN void turn_into_scores(INOUT_ARRAY(vec4, products, 8)) {
  UNROLL for (int i = 0; i < 8; ++i) products[i] *= score_scale;
  if (soft_cap == 0.0F) return;
  UNROLL for (int i = 0; i < 32; ++i) products[i / 4][i % 4] = capped(products[i / 4][i % 4]);
}

// Returns the sum of the factors as they were packed, which may round them down.
FN float put_factors(INOUT_ARRAY(vec4, factors, 8), float fading) {
  const int row = own_row * kBoardStride;
  float total = 0.0F;
  sync_subgroup();
  UNROLL for (int i = 0; i < 4; ++i) {
    const uvec4 words = uvec4(packHalf2x16(factors[2 * i].xy), packHalf2x16(factors[2 * i].zw),
                              packHalf2x16(factors[2 * i + 1].xy), packHalf2x16(factors[2 * i + 1].zw));
    board[row + 4 * own_half + i] = words;
    total += dot(unpack_four_halves(words.x, words.y) + unpack_four_halves(words.z, words.w), vec4(1.0F));
  }
  UNROLL for (int i = 0; i < 2; ++i) board[row + kFadingChunk + 2 * own_half + i] = uvec4(floatBitsToUint(fading));
  return total;
}

FN void add_to_slab(Rows other, int slab) {
  stage(other, (column_block * kSlabs + slab) * 8);
  SUMS fading;
  UNROLL for (int piece = 0; piece < kPieces; ++piece) {
    if (starts_rows(piece)) {
      coopMatLoad(fading, board, piece_row(piece) * kBoardStride + kFadingChunk, kBoardStride,
                  gl_CooperativeMatrixLayoutRowMajor);
    }
    sums[slab * kPieces + piece] = sums[slab * kPieces + piece] * fading;
  }
  for (int row = 0; row < kTile; row += kMatrixK) {
    LEFT left;
    UNROLL for (int piece = 0; piece < kPieces; ++piece) {
      if (starts_rows(piece)) {
        coopMatLoad(left, board, piece_row(piece) * kBoardStride + row / 8, kBoardStride,
                    gl_CooperativeMatrixLayoutRowMajor);
      }
      RIGHT right;
      coopMatLoad(right, staged, row * kStagedStride + piece_column(piece) / 8, kStagedStride,
                  gl_CooperativeMatrixLayoutRowMajor);
      sums[slab * kPieces + piece] = coopMatMulAdd(left, right, sums[slab * kPieces + piece]);
    }
  }
}

// sums = fading * sums + factors * rows, with what put_factors() left.
FN void add_weighted_rows(Rows other) { UNROLL for (int slab = 0; slab < kSlabs; ++slab) add_to_slab(other, slab); }

// `result` is the head of this thread's row.
FN void store_sums(Head result, float factor) {
  UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
    sync_group();
    UNROLL for (int piece = 0; piece < kPieces; ++piece) put_on_board(sums[slab * kPieces + piece], piece);
    sync_group();
    for (int four = own_half; four < kTile / 4; four += 2) {
      store_four(result, (column_block * kSlabs + slab) * kTile + 4 * four,
                 uintBitsToFloat(board[own_row * kBoardStride + four]) * factor);
    }
  }
}

#endif
