#include "models/prediction.h"

#include "ops/embedding.h"
#include "ops/head_loss.h"
#include "ops/matmul.h"

namespace treadle {

Value Prediction::logits(Value rows) const { return linear(embedding(hidden, rows), head); }

Value Prediction::losses(Value targets) const { return head_loss(hidden, head, targets); }

}  // namespace treadle
