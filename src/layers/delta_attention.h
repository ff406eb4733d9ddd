// Linear attention by the gated delta rule. Each head's matrix S decays, and is then corrected toward mapping k to v:
//
//   S ← diag(exp g) S      S ← S + β k (v - Sᵀ k)ᵀ      o = Sᵀ q
#pragma once

#include "layers/batch.h"
#include "layers/scope.h"

namespace treadle {

struct DeltaConfig {
  int64_t heads = 0;
  int64_t key_heads = heads;  // Consecutive heads share a query and a key. Only Gated DeltaNet has fewer.
  int64_t key_dim = 0;
  int64_t value_dim = key_dim;
  int64_t taps = 4;  // Of the convolutions.
  float norm_epsilon = 1e-5;
};

// Kimi Delta Attention, in which each channel of a key has its own decay.
Value kimi_delta_attention(const Scope& scope, const DeltaConfig& config, const Batch& batch, Value x);
// One decay for each head.
Value gated_delta_net(const Scope& scope, const DeltaConfig& config, const Batch& batch, Value x);

}  // namespace treadle
