// A causal convolution of each channel along its sequence. Token shift is the case of two fixed taps.
#pragma once

#include "graph/graph.h"
#include "ops/sequence.h"

namespace treadle {

// y[t] = Σ_j taps[j] * x[t - (length - 1) + j], so the last tap meets the token itself. Padding gets zeros.
//
// Inputs: x [tokens, width], taps [length, width], sequences. Zeros come before each sequence, unless a fourth input,
// the state [slots, (length - 1) * width], holds the tokens before it, oldest first. The state is then also the second
// output. A sequence at position 0 ignores what its slot holds.
struct ShortConvolution {
  static constexpr std::string_view kName = "short_convolution";
  static constexpr bool kCheap = true;

  bool reverse = false;  // Time runs backward, which gives the gradient of x.

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  static Values backward(const Backward& node);
};

// Inputs: x, dy, sequences. Output: the gradient of the taps.
struct TapsGradient {
  static constexpr std::string_view kName = "taps_gradient";
  static constexpr int kAccumulatedOutput = 0;

  int64_t length;

  Types infer(const Types& inputs) const { return {f32({length, inputs[0].columns()})}; }
  void reference(Inputs inputs, Outputs outputs) const;
};

// `state` may be none.
inline Value short_convolution(Value x, Value taps, Value sequences, Value state = {}) {
  return x.graph->add_with_state(ShortConvolution{}, {x, taps, sequences}, state)[0];
}

// Each token replaced by the one before it. `state` is [slots, width], or none.
Value token_shift(Value x, Value sequences, Value state = {});

}  // namespace treadle
