// What a model gives. The head is left to the caller, who wants a few rows of logits or only their loss.
#pragma once

#include "graph/graph.h"
#include "ops/head_loss.h"

namespace treadle {

struct Prediction {
  Value hidden;        // [tokens, width]
  Value head;          // [vocabulary, width]
  Value bias;          // [vocabulary], or none.
  float soft_cap = 0;  // Of the logits. Zero for none.
  Loss trained_by = Loss::kCrossEntropy;

  // Of the tokens that `rows` lists.
  Value logits(Value rows) const;
  // Each token's cross-entropy.
  Value losses(Value targets) const;
  // What training lowers, for each token.
  Value objective(Value targets) const;
};

}  // namespace treadle
