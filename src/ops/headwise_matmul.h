#pragma once

#include "graph/graph.h"

namespace treadle {

// Multiplies each head by a matrix of its own. The weight has an equal share of rows for each head, and the head's
// matrix is `rows` of those from `first_row` on.
//
// Inputs: x [tokens, heads * in], weight. Output: [tokens, heads * out].
struct HeadwiseMatMul {
  static constexpr std::string_view kName = "headwise_matmul";

  int64_t heads;
  int64_t first_row;
  int64_t rows;
  bool transpose;  // The matrix is [out, in], as in linear(), and not [in, out].

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

}  // namespace treadle
