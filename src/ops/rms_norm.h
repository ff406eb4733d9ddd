#pragma once

#include "graph/graph.h"

namespace treadle {

// gain * x / sqrt(mean(x²) + epsilon), for each row. Inputs: x [tokens, width], gain [width].
struct RmsNorm {
  static constexpr std::string_view kName = "rms_norm";
  static constexpr bool kCheap = true;

  float epsilon;

  static Types infer(const Types& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

// Inputs: x, gain, dy, and perhaps an addend for dx, such as a residual stream's gradient. Outputs: dx, dgain.
struct RmsNormGradient {
  static constexpr std::string_view kName = "rms_norm_gradient";
  static constexpr int kAccumulatedOutput = 1;

  float epsilon;

  static Types infer(const Types& inputs) { return {f32(inputs[0].shape), f32(inputs[1].shape)}; }
  void reference(Inputs inputs, Outputs outputs) const;
};

inline Value rms_norm(Value x, Value gain, float epsilon) { return trace(RmsNorm{epsilon}, {x, gain})[0]; }

}  // namespace treadle
