#include "models/decoder.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "ops/embedding.h"
#include "ops/pointwise.h"
#include "ops/rope.h"

namespace treadle {
namespace {

Value decoder_layer(const Scope& layer, const DecoderConfig& config, LayerKind kind, const Batch& batch, Value turns,
                    Value x) {
  const auto normed = [&](const char* name, Value y) { return norm(layer / name, config.norm(), y); };
  const auto attend = [&](Value y) {
    SelfAttentionConfig attention = config.attention;
    if (!kind.sliding) attention.window = 0;
    return self_attention(layer / "self_attn", attention, batch, turns, y);
  };
  const auto mlp = [&](Value y) {
    if (kind.sparse) return experts(layer / "mlp", config.experts, batch, y);
    return (config.gated ? gated_mlp : plain_mlp)(layer / "mlp", y, config.hidden_width, config.mlp_bias,
                                                  config.activation);
  };
  const Value attended = attend(normed("input_layernorm", x));
  if (config.output_norms) {
    x = x + normed("post_attention_layernorm", attended);
    return x + normed("post_feedforward_layernorm", mlp(normed("pre_feedforward_layernorm", x)));
  }
  x = x + attended;
  return x + mlp(normed("post_attention_layernorm", x));
}

}  // namespace

Prediction Decoder::forward(const Scope& outer, const Batch& batch) const {
  const Scope scope = outer.with_normal_matrices(config_.start_deviation);
  const Scope model = scope / "model";
  const Shape table_shape = {config_.vocab_size, config_.width};
  const Value table = (model / "embed_tokens").parameter("weight", table_shape, Role::kEmbedding);
  const Value turns = rope_turns(batch.positions, scope.graph().constant(rope_frequencies_), config_.rope.magnitude);

  Value x = embedding(table, batch.tokens);
  if (config_.embedding_scale != 1) x = x * config_.embedding_scale;
  (model / "layers").for_each_layer(config_.layers, [&](const Scope& layer, int64_t index) {
    x = decoder_layer(layer, config_, config_.kinds[index], batch, turns, x);
  });
  return {.hidden = norm(model / "norm", config_.norm(), x),
          .head = config_.tied_head ? table : (scope / "lm_head").parameter("weight", table_shape, Role::kHead),
          .soft_cap = config_.logit_soft_cap};
}

Decoder::Decoder(const ConfigReader& config)
    : json_(std::make_shared<Json>(config.json())),
      config_(read_decoder_config(config)),
      rope_frequencies_(rope_frequencies(config_.rope, config_.attention.head_dim)) {}

Json Decoder::config() const {
  Json json = *json_;
  json["architectures"] = Json::array({config_.class_name});
  return json;
}

std::string Decoder::summary() const {
  const ExpertsConfig& experts = config_.experts;
  return transformer_summary(ConfigReader(*json_).text("model_type"), config_.layers, config_.width,
                             config_.attention) +
         (experts.count > 0 ? fmt::format(", {} of {} experts", experts.chosen, experts.count) : "");
}

std::string transformer_summary(std::string_view type, int64_t layers, int64_t width,
                                const SelfAttentionConfig& attention) {
  const auto counted = [](int64_t count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  return fmt::format("{}, {} of width {}, {}{}", type, counted(layers, "layer"), width,
                     counted(attention.heads, "head"),
                     attention.kv_heads == attention.heads ? "" : " in " + counted(attention.kv_heads, "group"));
}

}  // namespace treadle
