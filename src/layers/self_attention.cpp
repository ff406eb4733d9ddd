#include "layers/self_attention.h"

#include <cmath>

#include "layers/basic.h"
#include "ops/attention.h"
#include "ops/paged_cache.h"
#include "ops/rope.h"

namespace treadle {
namespace {

// What attention reads for `rows`: the cache with them added, or where no state is kept the rows themselves.
Value with_history(const Scope& scope, std::string_view name, const Batch& batch, Value rows) {
  const Value cache = scope.cache(name, rows.columns());
  if (!cache) return rows;
  write_cache(cache, rows, batch.sequences, batch.page_table);
  return cache;
}

}  // namespace

Value self_attention(const Scope& scope, const SelfAttentionConfig& config, const Batch& batch, Value turns, Value x) {
  Value q = dense(scope / "q_proj", x, config.heads * config.head_dim, config.bias);
  Value k = dense(scope / "k_proj", x, config.kv_heads * config.head_dim, config.bias);
  Value v = dense(scope / "v_proj", x, config.kv_heads * config.head_dim, config.bias);
  q = rope(q, turns, config.head_dim);
  k = with_history(scope, "keys", batch, rope(k, turns, config.head_dim));
  v = with_history(scope, "values", batch, v);
  const Attention form{.heads = config.heads,
                       .kv_heads = config.kv_heads,
                       .scale = 1 / std::sqrt(static_cast<float>(config.head_dim)),
                       .window = config.window};
  const Value mixed = attention(form, q, k, v, batch.sequences, batch.page_table);
  return dense(scope / "o_proj", mixed, x.columns(), config.bias, Role::kOutputMatrix);
}

}  // namespace treadle
