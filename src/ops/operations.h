// Every operation, for backends to dispatch on.
#pragma once

#include "ops/adamw.h"
#include "ops/attention.h"
#include "ops/columns.h"
#include "ops/embedding.h"
#include "ops/grouped_linear.h"
#include "ops/head_loss.h"
#include "ops/headwise_matmul.h"
#include "ops/matmul.h"
#include "ops/paged_cache.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"
#include "ops/rope.h"
#include "ops/routing.h"
#include "ops/sample.h"
#include "ops/scan.h"
#include "ops/short_convolution.h"
#include "ops/sum.h"

namespace treadle {

// Calls `visit` with the operation's attributes, if it is one of `Operations`.
template <class... Operations, class Visit>
bool visit_one_of(const Op& op, Visit visit) {
  const auto try_one = [&](const auto* attributes) {
    if (attributes != nullptr) visit(*attributes);
    return attributes != nullptr;
  };
  return (try_one(op.as<Operations>()) || ...);
}

template <class Visit>
bool visit_operation(const Op& op, Visit visit) {
  return visit_one_of<AdamW, Attention, AttentionGradient, CacheWrite, Embedding, EmbeddingGradient, GroupedLinear,
                      HeadLoss, HeadLossGradient, HeadwiseMatMul, MatMul, MoveColumns, Pointwise, RmsNorm,
                      RmsNormGradient, Rope, RopeTurns, Route, RouteGradient, RouterLogits, Sample, Scan, ScanGradient,
                      ShortConvolution, StackGradient, Sum, TapsGradient>(op, visit);
}

}  // namespace treadle
