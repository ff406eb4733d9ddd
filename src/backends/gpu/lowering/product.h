// The one entry for matrix products. It chooses the kernel or library, the tiles, and how operands are rounded.
#pragma once

#include "backends/gpu/lowering/product_operand.h"

namespace treadle::gpu {

// Several products of one shape in one launch.
struct Parts {
  // In the order of product_tile.inc's constants.
  enum Division : uint8_t {
    kInterleaved,  // Row i of a and of the result is part i % count's. b is a stack.
    kRowRanges,    // A part has a range of those rows. b is a stack.
    kDepthRanges,  // A part has a range of the depth. a is transposed and b is not, and the result is a stack.
  };

  Division division = kInterleaved;
  int64_t count = 1;
  int64_t b_gap = 0;  // Unused rows between the matrices of a stack.
  Ref starts;         // Of the ranges, and then the end of the last: i32[count + 1].
  // For at most one operand, the row in memory that stands for each index of the ranges.
  Ref a_picks;
  Ref b_picks;
  bool clears_spare_rows = false;  // The result's rows past the last range are zero. Otherwise they hold anything.

  bool is_whole() const { return division == kInterleaved && count == 1; }
};

// result = scale * a b + addend_scale * addend, where a is [m, k] and b is [k, n] once each is transposed as asked.
// The result gives m, and b gives n and k, so the rows of a and of the result may be padded. With one Rounded operand,
// the other is rounded too. The result and a whole addend may be narrow, if operands are rounded to bfloat16.
struct Product {
  Operand a;
  Operand b;
  Ref result;
  bool transpose_a = false;
  bool transpose_b = false;
  float scale = 1;
  Ref addend;  // None, one row, or like the result, which it may be.
  float addend_scale = 1;
  bool exact = false;  // Float32 at every precision.
  Parts parts;
};

void add_product(Plan& plan, const Product& product);

}  // namespace treadle::gpu
