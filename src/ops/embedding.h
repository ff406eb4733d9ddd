#pragma once

#include "graph/graph.h"

namespace treadle {

// Picks rows. Inputs: table [rows, width], ids i32[tokens]. An id outside the table gives zeros.
struct Embedding {
  static constexpr std::string_view kName = "embedding";

  static Types infer(const Types& inputs);
  static void reference(Inputs inputs, Outputs outputs);
  static Values backward(const Backward& node);
};

// Inputs: dy [tokens, width], ids. Output: the table's gradient.
struct EmbeddingGradient {
  static constexpr std::string_view kName = "embedding_gradient";
  static constexpr int kAccumulatedOutput = 0;

  int64_t table_rows;

  Types infer(const Types& inputs) const { return {f32({table_rows, inputs[0].columns()})}; }
  void reference(Inputs inputs, Outputs outputs) const;
};

inline Value embedding(Value table, Value ids) { return trace(Embedding{}, {table, ids})[0]; }

}  // namespace treadle
