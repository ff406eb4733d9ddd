#pragma once

#include "layers/batch.h"
#include "layers/scope.h"

namespace treadle {

struct SelfAttentionConfig {
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t window = 0;  // Zero for none.
  bool bias = false;
};

// Causal attention with rotary positions. `turns` comes from rope_turns().
Value self_attention(const Scope& scope, const SelfAttentionConfig& config, const Batch& batch, Value turns, Value x);

}  // namespace treadle
