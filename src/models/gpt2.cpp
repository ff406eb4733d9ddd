#include "models/gpt2.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "models/activation_config.h"
#include "models/decoder.h"
#include "ops/columns.h"
#include "ops/embedding.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"

namespace treadle {

Value Gpt2::affine(const Scope& scope, Value x, int64_t out, Role role) const {
  // The residual stream adds up two outputs a layer, so those start smaller.
  const double deviation = config_.start_deviation / (role == Role::kOutputMatrix ? std::sqrt(2 * config_.layers) : 1);
  const Value y = matmul(x, scope.parameter("weight", {x.columns(), out}, role, {start_normal(deviation)}));
  return y + scope.parameter("bias", {out}, Role::kBias);
}

Value Gpt2::attend(const Scope& scope, int64_t layer, const Batch& batch, Value x) const {
  SelfAttentionConfig attention = config_.attention;
  if (config_.scaled_by_layer) attention.scale /= static_cast<float>(layer + 1);
  const Values qkv = split_heads(affine(scope / "c_attn", x, 3 * config_.width, Role::kMatrix),
                                 {config_.width, config_.width, config_.width});
  const Value mixed = causal_attention(scope, attention, batch, qkv[0], qkv[1], qkv[2]);
  return affine(scope / "c_proj", mixed, config_.width, Role::kOutputMatrix);
}

Prediction Gpt2::forward(const Scope& scope, const Batch& batch) const {
  const auto table = [&](const Scope& owner, int64_t rows, Role role) {
    return owner.parameter("weight", {rows, config_.width}, role, {start_normal(config_.start_deviation)});
  };
  const Scope model = scope / "transformer";
  const Value words = table(model / "wte", config_.vocab_size, Role::kEmbedding);
  const Value places = table(model / "wpe", config_.context_length, Role::kEmbedding);

  Value x = embedding(words, batch.tokens);
  x = x + embedding(places, batch.positions);
  (model / "h").for_each_layer(config_.layers, [&](const Scope& layer, int64_t index) {
    x = x + attend(layer / "attn", index, batch, norm(layer / "ln_1", config_.norm, x));
    const Value up =
        affine(layer / "mlp.c_fc", norm(layer / "ln_2", config_.norm, x), config_.hidden_width, Role::kMatrix);
    x = x + affine(layer / "mlp.c_proj", activate(config_.activation, up), config_.width, Role::kOutputMatrix);
  });
  return {norm(model / "ln_f", config_.norm, x),
          config_.tied_head ? words : table(scope / "lm_head", config_.vocab_size, Role::kHead)};
}

Gpt2::Gpt2(const ConfigReader& config) : json_(std::make_shared<Json>(config.json())) {
  refuse_own_keys(config);
  config.refuse("add_cross_attention", "false");
  config.refuse("is_causal", "true");
  config.refuse("pruned_heads", "{}");
  // transformers also takes the names that its other models use, and prefers them.
  const auto either = [&](const char* own, const char* usual) { return config.has(usual) ? usual : own; };
  config_.vocab_size = config.size("vocab_size");
  config_.context_length = config.size(either("n_positions", "max_position_embeddings"), 1024);
  config_.width = config.size(either("n_embd", "hidden_size"));
  config_.hidden_width = config.size("n_inner", 4 * config_.width);
  config_.layers = config.size(either("n_layer", "num_hidden_layers"), {}, kMostDecoderLayers);
  const int64_t heads = config.size(either("n_head", "num_attention_heads"));
  require(config_.width % heads == 0, "n_embd {} is not a multiple of n_head {}", config_.width, heads);
  config_.attention = {.heads = heads, .kv_heads = heads, .head_dim = config_.width / heads};
  config_.attention.scale = config.flag("scale_attn_weights", true) ? 1 / std::sqrt(config_.attention.head_dim) : 1;
  config_.scaled_by_layer = config.flag("scale_attn_by_inverse_layer_idx", false);
  config_.norm = {.epsilon = static_cast<float>(config.number("layer_norm_epsilon", 1e-5)), .centred = true};
  config_.activation = read_activation(config, "activation_function", Activation::kGeluTanh);
  config_.tied_head = config.flag("tie_word_embeddings", true);
  config_.start_deviation = config.number("initializer_range", 0.02);
}

Json Gpt2::config() const {
  Json json = *json_;
  json["architectures"] = Json::array({"GPT2LMHeadModel"});
  return json;
}

std::string Gpt2::summary() const {
  return transformer_summary("gpt2", config_.layers, config_.width, config_.attention);
}

}  // namespace treadle
