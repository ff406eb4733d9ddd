// A mixture of gated MLPs, of which each token runs a few.
#pragma once

#include "layers/basic.h"
#include "layers/batch.h"
#include "ops/routing.h"

namespace treadle {

struct ExpertsConfig {
  int64_t count = 0;
  int64_t chosen = 0;
  int64_t hidden_width = 0;  // Of one.
  Routing routing = Routing::kSoftmax;
  bool renormalise = true;  // The chosen weights then sum to `scale`.
  float scale = 1;
  Activation activation = Activation::kSilu;
  float balancing_loss = 0.001;  // Its weight in training. Only kSoftmax has one.
};

// The parameters are gate.weight [count, width], with a bias gate.e_score_correction_bias [count], and
// experts.{gate,up,down}_proj.weight, each [count, out, in]. A shared expert is the caller's to add.
Value experts(const Scope& scope, const ExpertsConfig& config, const Batch& batch, Value x);

}  // namespace treadle
