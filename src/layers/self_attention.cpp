#include "layers/self_attention.h"

#include <cmath>

#include "layers/basic.h"
#include "ops/attention.h"
#include "ops/columns.h"
#include "ops/paged_cache.h"
#include "ops/pointwise.h"
#include "ops/rope.h"

namespace treadle {

Value with_history(const Scope& scope, std::string_view name, const Batch& batch, Value rows) {
  const Value cache = scope.cache(name, rows.columns());
  if (!cache) return rows;
  write_cache(cache, rows, batch.sequences, batch.page_table);
  return cache;
}

Value causal_attention(const Scope& scope, const SelfAttentionConfig& config, const Batch& batch, Value q, Value k,
                       Value v) {
  const Attention form{.heads = config.heads,
                       .kv_heads = config.kv_heads,
                       .scale = config.scale > 0 ? config.scale : 1 / std::sqrt(static_cast<float>(config.head_dim)),
                       .window = config.window,
                       .soft_cap = config.soft_cap};
  k = with_history(scope, "keys", batch, k);
  v = with_history(scope, "values", batch, v);
  return attention(form, q, k, v, batch.sequences, batch.page_table);
}

Value self_attention(const Scope& scope, const SelfAttentionConfig& config, const Batch& batch, Value turns, Value x) {
  const int64_t head_dim = config.head_dim;
  Value q = dense(scope / "q_proj", x, (config.gated ? 2 : 1) * config.heads * head_dim, config.bias);
  Value k = dense(scope / "k_proj", x, config.kv_heads * head_dim, config.bias);
  const Value v = dense(scope / "v_proj", x, config.kv_heads * head_dim, config.bias);
  const Values query_and_gate = config.gated ? split_heads(q, {head_dim, head_dim}) : Values{q};
  q = query_and_gate[0];
  if (config.head_norm) {
    q = head_norm(scope / "q_norm", *config.head_norm, q, head_dim);
    k = head_norm(scope / "k_norm", *config.head_norm, k, head_dim);
  }
  q = rope(q, turns, head_dim);
  Value mixed = causal_attention(scope, config, batch, q, rope(k, turns, head_dim), v);
  if (config.gated) mixed = mixed * sigmoid(query_and_gate[1]);
  return dense(scope / "o_proj", mixed, x.columns(), config.output_bias, Role::kOutputMatrix);
}

}  // namespace treadle
