#pragma once

#include "graph/graph.h"

namespace treadle {

// One step of AdamW in one pass over memory, which also clips the gradient and clears it for the next step.
//
// Inputs:  weight, gradient, mean, variance (all of one shape, and also the outputs), then four numbers: the learning
//          rate, the gradient's multiplier, and the bias corrections 1 / (1 - beta1^t) and 1 / (1 - beta2^t).
struct AdamW {
  static constexpr std::string_view kName = "adamw";

  float beta1;
  float beta2;
  float epsilon;
  float weight_decay;

  static Types infer(const Types& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
};

}  // namespace treadle
