#include "models/llama.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "layers/basic.h"
#include "models/rope_config.h"
#include "ops/embedding.h"
#include "ops/pointwise.h"
#include "ops/rope.h"

namespace treadle {

Prediction Llama::forward(const Scope& scope, const Batch& batch) const {
  const Scope model = scope / "model";
  const Shape table_shape = {config_.vocab_size, config_.width};
  const Value table = (model / "embed_tokens").parameter("weight", table_shape, Role::kEmbedding);
  const Value turns = rope_turns(batch.positions, scope.graph().constant(rope_frequencies_), config_.rope.magnitude);
  const auto norm = [&](const Scope& gain, Value x) {
    return treadle::norm(gain, {static_cast<float>(config_.norm_epsilon)}, x);
  };

  Value x = embedding(table, batch.tokens);
  (model / "layers").for_each_layer(config_.layers, [&](const Scope& layer, int64_t /*index*/) {
    x = x + self_attention(layer / "self_attn", config_.attention, batch, turns, norm(layer / "input_layernorm", x));
    x = x +
        gated_mlp(layer / "mlp", norm(layer / "post_attention_layernorm", x), config_.hidden_width, config_.mlp_bias);
  });
  x = norm(model / "norm", x);
  return {x, config_.tied_head ? table : (scope / "lm_head").parameter("weight", table_shape, Role::kHead)};
}

namespace {

constexpr int64_t kMostLayers = 1024;

bool is_mistral(const ConfigReader& config) { return config.text("model_type") == "mistral"; }

SelfAttentionConfig read_attention(const ConfigReader& config, int64_t width, int64_t context_length) {
  SelfAttentionConfig attention{.heads = config.size("num_attention_heads")};
  const int64_t heads = attention.heads;
  // A key that is left out gets transformers' default for the model type, which null does not.
  const auto mistral_omits = [&](const char* key) { return is_mistral(config) && !config.mentions(key); };
  attention.kv_heads = config.size("num_key_value_heads", mistral_omits("num_key_value_heads") ? 8 : heads);
  attention.window = config.size("sliding_window", mistral_omits("sliding_window") ? 4096 : 0);
  attention.head_dim = config.size("head_dim", width / heads, ConfigReader::kLargestSize / heads);
  attention.bias = attention.output_bias = config.flag("attention_bias", false);

  require(config.has("head_dim") || width % heads == 0, "hidden_size {} is not a multiple of num_attention_heads {}",
          width, heads);
  require(heads % attention.kv_heads == 0, "num_attention_heads {} is not a multiple of num_key_value_heads {}", heads,
          attention.kv_heads);
  require(attention.head_dim % 2 == 0, "head_dim is {}, but RoPE needs an even one", attention.head_dim);
  if (!is_mistral(config) && attention.window > 0) {
    require(attention.window >= context_length, "sliding_window needs model_type \"mistral\"");
    attention.window = 0;
  }
  return attention;
}

LlamaConfig read_config(const ConfigReader& config) {
  config.refuse("hidden_act", R"("silu")");
  config.refuse("is_causal", "true");
  config.refuse("layer_types");
  if (is_mistral(config)) {
    config.refuse("attention_bias", "false");
    config.refuse("mlp_bias", "false");
  }
  const int64_t width = config.size("hidden_size");
  const int64_t context_length = config.size("max_position_embeddings", is_mistral(config) ? 131072 : 2048);
  return {.vocab_size = config.size("vocab_size"),
          .width = width,
          .hidden_width = config.size("intermediate_size"),
          .layers = config.size("num_hidden_layers", {}, kMostLayers),
          .context_length = context_length,
          .attention = read_attention(config, width, context_length),
          .rope = read_rope_config(config, context_length),
          .norm_epsilon = config.number("rms_norm_eps", 1e-6),
          .mlp_bias = config.flag("mlp_bias", false),
          .tied_head = config.flag("tie_word_embeddings", false)};
}

}  // namespace

Llama::Llama(const ConfigReader& config)
    : json_(std::make_shared<Json>(config.json())),
      config_(read_config(config)),
      rope_frequencies_(rope_frequencies(config_.rope, config_.attention.head_dim)) {}

Json Llama::config() const {
  Json json = *json_;
  json["architectures"] = Json::array({is_mistral(ConfigReader(json)) ? "MistralForCausalLM" : "LlamaForCausalLM"});
  return json;
}

std::string Llama::summary() const {
  const auto counted = [](int64_t count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  const SelfAttentionConfig& attention = config_.attention;
  return fmt::format("{}, {} of width {}, {}{}", ConfigReader(*json_).text("model_type"),
                     counted(config_.layers, "layer"), config_.width, counted(attention.heads, "head"),
                     attention.kv_heads == attention.heads ? "" : " in " + counted(attention.kv_heads, "group"));
}

Json plain_llama_config(const LlamaConfig& config) {
  return {{"model_type", "llama"},
          {"vocab_size", config.vocab_size},
          {"hidden_size", config.width},
          {"intermediate_size", config.hidden_width},
          {"num_hidden_layers", config.layers},
          {"num_attention_heads", config.attention.heads},
          {"num_key_value_heads", config.attention.kv_heads},
          {"max_position_embeddings", config.context_length},
          {"hidden_act", "silu"},
          {"rms_norm_eps", config.norm_epsilon},
          {"rope_theta", config.rope.base},
          {"tie_word_embeddings", config.tied_head}};
}

}  // namespace treadle
