// The output head and the loss as one operation, so that [tokens, vocabulary] logits never exist.
#pragma once

#include "graph/graph.h"

namespace treadle {

// How the predicted probabilities are held against the one-hot target.
enum class Loss : uint8_t {
  kCrossEntropy,  // In nats.
  kSquaredError,  // Summed over the vocabulary, so from 0 to 2.
};

// Inputs: x [tokens, width], head [vocabulary, width], targets i32[tokens], and optionally a bias [vocabulary].
// Output: each token's loss. A target outside the vocabulary is ignored: its loss and gradient are zero.
struct HeadLoss {
  static constexpr std::string_view kName = "head_loss";

  Loss loss = Loss::kCrossEntropy;
  float soft_cap = 0;  // If positive, a logit z becomes soft_cap * tanh(z / soft_cap). Only with the cross-entropy.

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

// Inputs: HeadLoss's, and the losses' gradient [tokens]. Outputs: dx, dhead, dbias if there is a bias, and the losses,
// which it has to compute anyway.
struct HeadLossGradient {
  static constexpr std::string_view kName = "head_loss_gradient";
  static constexpr int kAccumulatedOutput = 1;

  HeadLoss forward;

  static Types infer(const Types& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
};

// `bias` may be none.
inline Value head_loss(Value x, Value head, Value targets, Value bias = {}, const HeadLoss& form = {}) {
  return trace(form, bias ? Values{x, head, targets, bias} : Values{x, head, targets})[0];
}

}  // namespace treadle
