// Rotary position embedding. The turns are computed once for a batch and shared by all layers and heads.
#pragma once

#include "graph/graph.h"

namespace treadle {

// Inputs: positions i32[tokens], frequencies [pairs] in radians a position.
// Output: [tokens, 2 pairs], the cosines and then the sines, times `magnitude`.
struct RopeTurns {
  static constexpr std::string_view kName = "rope_turns";

  float magnitude = 1;

  static Types infer(const Types& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
};

// Turns element i of each head together with element i + pairs. What lies past 2 pairs in a head passes through.
// Inputs: x [tokens, heads * head_dim], turns.
struct Rope {
  static constexpr std::string_view kName = "rope";
  static constexpr bool kCheap = true;

  int64_t head_dim;
  bool reverse = false;

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

inline Value rope_turns(Value positions, Value frequencies, float magnitude) {
  return trace(RopeTurns{magnitude}, {positions, frequencies})[0];
}

inline Value rope(Value x, Value turns, int64_t head_dim) { return trace(Rope{head_dim}, {x, turns})[0]; }

}  // namespace treadle
