#pragma once

#include <optional>

#include "layers/basic.h"
#include "layers/batch.h"
#include "layers/scope.h"

namespace treadle {

struct SelfAttentionConfig {
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t window = 0;  // Zero for none.
  bool bias = false;   // Of the query, key and value.
  bool output_bias = false;
  float scale = 0;                      // Of the scores. Zero for 1 / sqrt(head_dim).
  float soft_cap = 0;                   // Zero for none.
  std::optional<NormConfig> head_norm;  // Of each head's query and key.
  bool gated = false;                   // q_proj also gives each head a gate for its output.
};

// Causal attention over these rows and, where state is kept, all before them.
Value causal_attention(const Scope& scope, const SelfAttentionConfig& config, const Batch& batch, Value q, Value k,
                       Value v);

// With its projections and rotary positions. `turns` comes from rope_turns().
Value self_attention(const Scope& scope, const SelfAttentionConfig& config, const Batch& batch, Value turns, Value x);

// What attention reads for `rows`: the cache with them added, or where no state is kept the rows themselves.
Value with_history(const Scope& scope, std::string_view name, const Batch& batch, Value rows);

}  // namespace treadle
