// The two halves of an RWKV-7 layer, with the names that flash-linear-attention gives their parameters.
#pragma once

#include "layers/batch.h"
#include "layers/scope.h"

namespace treadle {

// The ranks of the low-rank products.
struct TimeMixRanks {
  int64_t decay = 0;
  int64_t erase = 0;
  int64_t value = 0;
  int64_t gate = 0;  // Zero for no gate.
};

struct TimeMixConfig {
  int64_t head_dim = 64;
  TimeMixRanks ranks;
  float group_norm_epsilon = 0;  // Zero for no group norm.
};

// Parameters start differently at each depth.
struct Depth {
  int64_t layer;
  int64_t layers;
};

// The first layer sets `first_value`, which every later one mixes into its own.
Value time_mix(const Scope& scope, const TimeMixConfig& config, Depth depth, const Batch& batch, Value x,
               Value& first_value);

Value channel_mix(const Scope& scope, int64_t hidden_width, Depth depth, const Batch& batch, Value x);

}  // namespace treadle
