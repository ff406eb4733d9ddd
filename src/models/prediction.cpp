#include "models/prediction.h"

#include "ops/embedding.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"

namespace treadle {

Value Prediction::logits(Value rows) const {
  Value logits = linear(embedding(hidden, rows), head);
  if (bias) logits = logits + bias;
  return soft_cap > 0 ? tanh(logits * (1 / soft_cap)) * soft_cap : logits;
}

Value Prediction::losses(Value targets) const { return head_loss(hidden, head, targets, bias, {.soft_cap = soft_cap}); }

Value Prediction::objective(Value targets) const {
  return head_loss(hidden, head, targets, bias, {trained_by, soft_cap});
}

}  // namespace treadle
