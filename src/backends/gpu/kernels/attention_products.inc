// Flash attention's two products in float32, on a tile of 64 owned rows by 64 visited ones. Both go through shared
// memory a slice at a time, so a head may have any size.
//
// Threads form a square. The one at (own_place, other_place) has the owned rows own_place + 16 i, as the members of a
// vec4, against the visited rows other_place + 16 j.
//
// The kernel first defines kFours, its fours of result columns a thread, and `Head visited_head(bool second, int
// index)`: a visited row's key or query, or else its value or its result's gradient.
#ifndef ATTENTION_PRODUCTS_INC
#define ATTENTION_PRODUCTS_INC

CONSTANT int kTile = 64;
CONSTANT int kSide = 16;
CONSTANT int kSums = 4 * kFours;
CONSTANT int kSliceStride = 5;  // Four vec4, and one that spreads the rows over the banks.

SHARED(vec4, slices, 2 * kTile * kSliceStride)
SHARED(vec4, weights, (kSide + 1) * kTile)

int own_place = thread_index() / kSide;
int other_place = thread_index() % kSide;
int loaded_row = thread_index() / 4;  // Of either side, in multiply_rows().

FN int result_column(int four) { return 4 * ((column_block * kFours + four) * kSide + other_place); }

FN float add_dot(float sum, vec4 a, vec4 b) { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum)))); }

// products[j][i] = owned row i · visited row j. `own` and `other` are the heads of this thread's `loaded_row`.
FN void multiply_rows(INOUT_ARRAY(vec4, products, 4), Head own, Head other, int depth) {
  const int four = thread_index() % 4;
  UNROLL for (int j = 0; j < 4; ++j) products[j] = vec4(0.0F);
  // Each turn fetches the slice after the one that it multiplies.
  for (int column = 0; column < depth + 16; column += 16) {
    const vec4 own_next = load_four(own, column + 4 * four);
    const vec4 other_next = load_four(other, column + 4 * four);
    if (column > 0) {
      UNROLL for (int d = 0; d < 4; ++d) {
        vec4 left[4];
        UNROLL for (int i = 0; i < 4; ++i) left[i] = slices[(own_place + kSide * i) * kSliceStride + d];
        UNROLL for (int j = 0; j < 4; ++j) {
          const vec4 right = slices[(kTile + other_place + kSide * j) * kSliceStride + d];
          UNROLL for (int i = 0; i < 4; ++i) products[j][i] = add_dot(products[j][i], left[i], right);
        }
      }
    }
    if (column >= depth) break;
    sync_group();
    slices[loaded_row * kSliceStride + four] = own_next;
    slices[(kTile + loaded_row) * kSliceStride + four] = other_next;
    sync_group();
  }
}

// sums[4 four + i] += the visited rows from `first` on, each times its factor for owned row i.
FN void add_weighted_rows(INOUT_ARRAY(vec4, sums, kSums), INOUT_ARRAY(vec4, factors, 4), bool second, int first) {
  sync_group();
  UNROLL for (int j = 0; j < 4; ++j) weights[(other_place + kSide * j) * (kSide + 1) + own_place] = factors[j];
  for (int done = 0; done < kTile && first + done < visited.end; done += kSide) {
    Head head = visited_head(second, first + done + own_place);
    vec4 loaded[kFours];
    UNROLL for (int four = 0; four < kFours; ++four) loaded[four] = load_four(head, result_column(four));
    if (done > 0) sync_group();
    UNROLL for (int four = 0; four < kFours; ++four) slices[(own_place * kFours + four) * kSide + other_place] =
        loaded[four];
    sync_group();
    for (int row = 0; row < kSide; ++row) {
      const vec4 weight = weights[(done + row) * (kSide + 1) + own_place];
      UNROLL for (int four = 0; four < kFours; ++four) {
        const vec4 numbers = slices[(row * kFours + four) * kSide + other_place];
        UNROLL for (int i = 0; i < 4; ++i) sums[4 * four + i] += weight[i] * numbers;
      }
    }
  }
}

#endif
