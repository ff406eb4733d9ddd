#pragma once

#include "graph/graph.h"

namespace treadle {

// scale * a b + addend_scale * addend, where a is [m, k] and b is [k, n] once each is transposed as asked.
// Inputs: a, b, and optionally the addend, which is [m, n] or one row [n].
struct MatMul {
  static constexpr std::string_view kName = "matmul";

  bool transpose_a = false;
  bool transpose_b = false;
  float scale = 1;
  float addend_scale = 1;

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

inline Value matmul(Value a, Value b, const MatMul& form = {}) { return trace(form, {a, b})[0]; }

// x: [tokens, in], weight: [out, in].
inline Value linear(Value x, Value weight) { return matmul(x, weight, {.transpose_b = true}); }

}  // namespace treadle
