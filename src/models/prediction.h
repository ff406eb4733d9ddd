// What a model gives. The head is left to the caller, who wants a few rows of logits or only their loss.
#pragma once

#include "graph/graph.h"

namespace treadle {

struct Prediction {
  Value hidden;  // [tokens, width]
  Value head;    // [vocabulary, width]

  // Of the tokens that `rows` lists.
  Value logits(Value rows) const;
  // Each token's cross-entropy.
  Value losses(Value targets) const;
  // What training lowers, for each token.
  Value objective(Value targets) const { return losses(targets); }
};

}  // namespace treadle
