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
  const double deviation = start_deviation_ / (role == Role::kOutputMatrix ? std::sqrt(2 * layers_) : 1);
  const Value y = matmul(x, scope.parameter("weight", {x.columns(), out}, role, {start_normal(deviation)}));
  return y + scope.parameter("bias", {out}, Role::kBias);
}

Value Gpt2::attend(const Scope& scope, int64_t layer, const Batch& batch, Value x) const {
  SelfAttentionConfig attention = attention_;
  if (scaled_by_layer_) attention.scale /= static_cast<float>(layer + 1);
  const Values qkv = split_heads(affine(scope / "c_attn", x, 3 * width_, Role::kMatrix), {width_, width_, width_});
  const Value mixed = causal_attention(scope, attention, batch, qkv[0], qkv[1], qkv[2]);
  return affine(scope / "c_proj", mixed, width_, Role::kOutputMatrix);
}

Prediction Gpt2::forward(const Scope& scope, const Batch& batch) const {
  const auto table = [&](const Scope& owner, int64_t rows, Role role) {
    return owner.parameter("weight", {rows, width_}, role, {start_normal(start_deviation_)});
  };
  const Scope model = scope / "transformer";
  const Value words = table(model / "wte", vocab_size_, Role::kEmbedding);
  const Value places = table(model / "wpe", positions_, Role::kEmbedding);

  Value x = embedding(words, batch.tokens);
  x = x + embedding(places, batch.positions);
  (model / "h").for_each_layer(layers_, [&](const Scope& layer, int64_t index) {
    x = x + attend(layer / "attn", index, batch, norm(layer / "ln_1", norm_, x));
    const Value up = affine(layer / "mlp.c_fc", norm(layer / "ln_2", norm_, x), hidden_width_, Role::kMatrix);
    x = x + affine(layer / "mlp.c_proj", activate(activation_, up), width_, Role::kOutputMatrix);
  });
  return {norm(model / "ln_f", norm_, x), tied_head_ ? words : table(scope / "lm_head", vocab_size_, Role::kHead)};
}

Gpt2::Gpt2(const ConfigReader& config) : json_(std::make_shared<Json>(config.json())) {
  refuse_own_keys(config);
  config.refuse("add_cross_attention", "false");
  config.refuse("is_causal", "true");
  config.refuse("pruned_heads", "{}");
  // transformers also takes the names that its other models use, and prefers them.
  const auto either = [&](const char* own, const char* usual) { return config.has(usual) ? usual : own; };
  vocab_size_ = config.size("vocab_size");
  positions_ = config.size(either("n_positions", "max_position_embeddings"), 1024);
  width_ = config.size(either("n_embd", "hidden_size"));
  hidden_width_ = config.size("n_inner", 4 * width_);
  layers_ = config.size(either("n_layer", "num_hidden_layers"), {}, kMostDecoderLayers);
  const int64_t heads = config.size(either("n_head", "num_attention_heads"));
  require(width_ % heads == 0, "n_embd {} is not a multiple of n_head {}", width_, heads);
  attention_ = {.heads = heads, .kv_heads = heads, .head_dim = width_ / heads};
  attention_.scale = config.flag("scale_attn_weights", true) ? 1 / std::sqrt(attention_.head_dim) : 1;
  scaled_by_layer_ = config.flag("scale_attn_by_inverse_layer_idx", false);
  norm_ = {.epsilon = static_cast<float>(config.number("layer_norm_epsilon", 1e-5)), .centred = true};
  activation_ = read_activation(config, "activation_function", Activation::kGeluTanh);
  tied_head_ = config.flag("tie_word_embeddings", true);
  start_deviation_ = config.number("initializer_range", 0.02);
}

Json Gpt2::config() const {
  Json json = *json_;
  json["architectures"] = Json::array({"GPT2LMHeadModel"});
  return json;
}

std::string Gpt2::summary() const { return transformer_summary("gpt2", layers_, width_, attention_); }

}  // namespace treadle
