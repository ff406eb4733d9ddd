// How far one model's predictions are from another's, such as its original's.
#pragma once

#include "core/token_batch.h"
#include "generate/session.h"

namespace treadle {

// Totals over the targets that are not ignored.
struct Divergence {
  double kl = 0;  // KL(original || model), in nats.
  int64_t top1_agreements = 0;

  // Both sessions have one vocabulary, and room for the longest sequence in slot 0. A sequence is fed
  // `step` tokens at a time, which bounds the logits that are held.
  void add(Session& model, Session& original, const TokenBatch& batch, int64_t step);
};

}  // namespace treadle
