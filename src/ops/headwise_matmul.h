#pragma once

#include "graph/graph.h"

namespace treadle {

// Multiplies each head by a matrix of its own.
//
// Inputs: x [tokens, heads * in], and then each head's matrix [in, out]. Output: [tokens, heads * out].
struct HeadwiseMatMul {
  static constexpr std::string_view kName = "headwise_matmul";

  bool transpose;  // The matrices are [out, in], as in linear().

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

// Where the heads' matrices lie in one weight that has an equal share of rows for each.
struct HeadRows {
  int64_t heads;
  int64_t first;  // Within a share.
  int64_t count;
};

// `weight` is a tensor or a constant. Its parts become values of their own, so a backend packs them like any weight.
Value headwise_matmul(Value x, Value weight, const HeadRows& rows, bool transpose);

}  // namespace treadle
