#include "models/rwkv7.h"

#include <nlohmann/json.hpp>

#include "ops/embedding.h"
#include "ops/pointwise.h"

namespace treadle {

Prediction Rwkv7::forward(const Scope& scope, const Batch& batch) const {
  const RwkvConfig& config = settings();
  const Scope model = scope / "model";
  const Shape shape = {config.vocab_size, config.width};
  const Value table = (model / "embeddings").parameter("weight", shape, Role::kEmbedding, {start_uniform(1e-4)});
  Value x = norm(model / "layers.0.pre_norm", config.norm, embedding(table, batch.tokens));
  Value first_value;
  (model / "layers").for_each_layer(config.layers, [&](const Scope& layer, int64_t index) {
    const Depth depth{index, config.layers};
    x = x +
        time_mix(layer / "attn", config.time_mix, depth, batch, norm(layer / "attn_norm", config.norm, x), first_value);
    x = x + channel_mix(layer / "ffn", config.hidden_width, depth, batch, norm(layer / "ffn_norm", config.norm, x));
  });
  x = norm(model / "norm", config.norm, x);
  const double gain = 0.5 * std::sqrt(std::max(1.0, static_cast<double>(shape[0]) / static_cast<double>(shape[1])));
  return {x, config.tied_head ? table
                              : (scope / "lm_head").parameter("weight", shape, Role::kHead, {start_orthogonal(gain)})};
}

Prediction Arwkv7::forward(const Scope& outer, const Batch& batch) const {
  const RwkvConfig& config = settings();
  const Scope scope = outer.with_normal_matrices(config.start_deviation);
  const Scope model = scope / "model";
  const Shape shape = {config.vocab_size, config.width};
  const Value table = (model / "embed_tokens").parameter("weight", shape, Role::kEmbedding);
  Value x = embedding(table, batch.tokens);
  Value first_value;
  (model / "layers").for_each_layer(config.layers, [&](const Scope& layer, int64_t index) {
    x = x + time_mix(layer / "self_attn.time_mixer", config.time_mix, {index, config.layers}, batch,
                     norm(layer / "input_layernorm", config.norm, x), first_value);
    x = x +
        gated_mlp(layer / "mlp", norm(layer / "post_attention_layernorm", config.norm, x), config.hidden_width, false);
  });
  x = norm(model / "norm", config.norm, x);
  return {x, config.tied_head ? table : (scope / "lm_head").parameter("weight", shape, Role::kHead)};
}

Json RwkvArchitecture::config() const { return *config_.json; }

std::string RwkvArchitecture::summary_as(std::string_view name) const {
  return fmt::format("{}, {} layer{} of width {}, heads of {}", name, config_.layers, config_.layers == 1 ? "" : "s",
                     config_.width, config_.time_mix.head_dim);
}

}  // namespace treadle
