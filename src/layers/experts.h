// A mixture of gated MLPs, of which each token runs a few.
#pragma once

#include "layers/basic.h"
#include "layers/batch.h"

namespace treadle {

enum class Routing : uint8_t {
  kSoftmax,
  kBiasedSigmoid,  // A bias takes part in choosing the experts, but not in weighing them.
};

struct ExpertsConfig {
  int64_t count = 0;
  int64_t chosen = 0;
  int64_t hidden_width = 0;  // Of one.
  Routing routing = Routing::kSoftmax;
  bool renormalise = true;  // The chosen weights then sum to `scale`.
  float scale = 1;
  Activation activation = Activation::kSilu;
};

// The parameters are gate.weight [count, width], with a bias gate.e_score_correction_bias [count], and
// experts.{gate,up,down}_proj.weight, each [count, out, in]. A shared expert is the caller's to add.
Value experts(const Scope& scope, const ExpertsConfig& config, const Batch& batch, Value x);

}  // namespace treadle
