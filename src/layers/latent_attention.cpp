#include "layers/latent_attention.h"

#include <cmath>

#include "layers/basic.h"
#include "layers/self_attention.h"
#include "ops/attention.h"
#include "ops/columns.h"
#include "ops/headwise_matmul.h"
#include "ops/matmul.h"

namespace treadle {
namespace {

constexpr NormConfig kLatentNorm{.epsilon = 1e-6};  // Whatever the model's other norms use.

struct Latents {
  Value c;
  Value s;
  Value expansion;  // [heads * (own_key_dim + value_dim), rank]: K_h and then V_h, for each head.
};

float latent_score_scale(const LatentAttentionConfig& config) {
  return 1 / std::sqrt(static_cast<float>(config.own_key_dim + config.shared_key_dim));
}

Value latent_queries(const Scope& scope, const LatentAttentionConfig& config, Value x) {
  const int64_t width = config.heads * (config.own_key_dim + config.shared_key_dim);
  if (config.query_rank == 0) return dense(scope / "q_proj", x, width, false);
  const Value latent = dense(scope / "q_a_proj", x, config.query_rank, config.bias);
  return dense(scope / "q_b_proj", norm(scope / "q_a_layernorm", kLatentNorm, latent), width, false);
}

// Gives each head its keys and values, which takes the least arithmetic.
Value attend_expanded(const LatentAttentionConfig& config, const Batch& batch, Value q, const Latents& latents) {
  const Values own = split_heads(linear(latents.c, latents.expansion), {config.own_key_dim, config.value_dim});
  const Value k = join_heads({own[0], repeat_heads(latents.s, config.shared_key_dim, config.heads)}, config.heads);
  return attention({config.heads, config.heads, latent_score_scale(config)}, q, k, own[1], batch.sequences);
}

// All heads attend to the cached [c, s] itself, as q · K_h c = K_hᵀ q · c, and V_h can wait until c is averaged.
Value attend_compressed(const Scope& scope, const LatentAttentionConfig& config, const Batch& batch, Value q,
                        const Latents& latents) {
  const HeadRows key_rows{config.heads, 0, config.own_key_dim};
  const HeadRows value_rows{config.heads, config.own_key_dim, config.value_dim};
  const Attention form{
      .heads = config.heads, .kv_heads = 1, .scale = latent_score_scale(config), .leading_values = config.rank};
  const Value cache = with_history(scope, "latents", batch, join_heads({latents.c, latents.s}, 1));
  const Values parts = split_heads(q, {config.own_key_dim, config.shared_key_dim});
  q = join_heads({headwise_matmul(parts[0], latents.expansion, key_rows, /*transpose=*/false), parts[1]}, config.heads);
  const Value mixed = attention(form, q, cache, cache, batch.sequences, batch.page_table);
  return headwise_matmul(mixed, latents.expansion, value_rows, /*transpose=*/true);
}

}  // namespace

Value latent_attention(const Scope& scope, const LatentAttentionConfig& config, const Batch& batch, Value x) {
  const Value compressed = dense(scope / "kv_a_proj_with_mqa", x, config.rank + config.shared_key_dim, config.bias);
  const Value q = latent_queries(scope, config, x);
  const Values parts = split_heads(compressed, {config.rank, config.shared_key_dim});
  const Shape expansion_shape = {config.heads * (config.own_key_dim + config.value_dim), config.rank};
  const Latents latents{.c = norm(scope / "kv_a_layernorm", kLatentNorm, parts[0]),
                        .s = parts[1],
                        .expansion = (scope / "kv_b_proj").parameter("weight", expansion_shape, Role::kMatrix)};
  const Value mixed = batch.page_table ? attend_compressed(scope, config, batch, q, latents)
                                       : attend_expanded(config, batch, q, latents);
  return dense(scope / "o_proj", mixed, x.columns(), config.bias, Role::kOutputMatrix);
}

}  // namespace treadle
