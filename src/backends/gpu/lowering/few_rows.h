// The products of decoding, whose time is that of reading the weights. They sum in float32 and round nothing, except
// that activations which meet codes are rounded to bytes, with a scale for every 32.
#pragma once

#include <optional>

#include "backends/gpu/lowering/stored.h"
#include "ops/grouped_linear.h"

namespace treadle::gpu {

// One pass over the weights serves this many rows. More work too, but tiles are then faster.
inline constexpr int64_t kFewRows = 8;

// y = scale * x weightᵀ + addend_scale * addend
struct FewRowsProduct {
  Ref x;                   // [rows, in]
  Stored weight;           // [out, in]
  Ref y;                   // [rows, out]
  bool in_by_out = false;  // The weight is [in, out] instead, and is not transposed.
  float scale = 1;
  Ref addend;  // None, one row, or [rows, out]. It may be y.
  float addend_scale = 1;
  std::optional<ValueId> x_value;  // If x is all of a value, its products share one rounded copy.
  // The weight may be a stack, of which row i of x meets matrix i % matrices. Each row then reads its own.
  int64_t matrices = 1;
  int64_t matrix_gap = 0;  // Unused rows between them.
};

void add_few_rows_product(Plan& plan, const FewRowsProduct& product);

// Whether the next function takes this node: it is not transposed, and few rows share an expert.
bool has_few_rows(const Plan& plan, const Node& node, const GroupedLinear& op);
// The whole node. Each row finds its expert on the device.
void add_few_rows_product(Plan& plan, const Node& node, const GroupedLinear& op);

}  // namespace treadle::gpu
