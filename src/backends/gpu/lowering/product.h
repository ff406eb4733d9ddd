// The one entry for matrix products. It chooses the kernel or library, the tiles, and how operands are rounded.
#pragma once

#include <variant>

#include "backends/gpu/plan.h"

namespace treadle::gpu {

// A matrix in the device's 16-bit format. Its rows are padded with zeros to a multiple of 8 numbers.
struct Rounded {
  Ref numbers;
  int64_t columns = 0;  // Without the padding.
  Ref factors;          // What restores the numbers' size, if anything: one for the matrix, or one for each row.
};

// A value is better than its Ref: a constant is then read in its stored form, and a rounded copy is shared.
using Operand = std::variant<ValueId, Ref, Rounded>;

// result = scale * a b + addend_scale * addend, where a is [m, k] and b is [k, n] once each is transposed as asked.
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
};

void add_product(Plan& plan, const Product& product);

}  // namespace treadle::gpu
