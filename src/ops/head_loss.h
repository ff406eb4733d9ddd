// The output head and the cross-entropy as one operation, so that [tokens, vocabulary] logits never exist.
#pragma once

#include "graph/graph.h"

namespace treadle {

// Inputs: x [tokens, width], head [vocabulary, width], targets i32[tokens].
// Output: each token's loss in nats. A target outside the vocabulary is ignored: its loss and gradient are zero.
struct HeadLoss {
  static constexpr std::string_view kName = "head_loss";

  static Types infer(const Types& inputs);
  static void reference(Inputs inputs, Outputs outputs);
  static Values backward(const Backward& node);
};

// Inputs: x, head, targets, and the losses' gradient [tokens]. Outputs: dx, dhead, and the losses, which it has to
// compute anyway.
struct HeadLossGradient {
  static constexpr std::string_view kName = "head_loss_gradient";
  static constexpr int kAccumulatedOutput = 1;

  static Types infer(const Types& inputs) { return {f32(inputs[0].shape), f32(inputs[1].shape), f32(inputs[2].shape)}; }
  static void reference(Inputs inputs, Outputs outputs);
};

inline Value head_loss(Value x, Value head, Value targets) { return trace(HeadLoss{}, {x, head, targets})[0]; }

}  // namespace treadle
