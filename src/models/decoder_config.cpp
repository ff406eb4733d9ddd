#include "models/decoder_config.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "models/activation_config.h"
#include "models/rope_config.h"

namespace treadle {
namespace {

// The keys that mean the same to every type.
DecoderConfig read_shared_keys(const ConfigReader& config) {
  config.refuse("is_causal", "true");
  const int64_t width = config.size("hidden_size");
  const int64_t heads = config.size("num_attention_heads");
  const int64_t kv_heads = config.size("num_key_value_heads", heads);
  const int64_t head_dim = config.size("head_dim", width / heads, ConfigReader::kLargestSize / heads);
  require(config.has("head_dim") || width % heads == 0, "hidden_size {} is not a multiple of num_attention_heads {}",
          width, heads);
  require(heads % kv_heads == 0, "num_attention_heads {} is not a multiple of num_key_value_heads {}", heads, kv_heads);
  require(head_dim % 2 == 0, "head_dim is {}, but RoPE needs an even one", head_dim);

  const int64_t layers = config.size("num_hidden_layers", {}, kMostDecoderLayers);
  const int64_t context_length = config.size("max_position_embeddings", 2048);
  const bool bias = config.flag("attention_bias", false);
  return {.vocab_size = config.size("vocab_size"),
          .width = width,
          .hidden_width = config.size("intermediate_size"),
          .layers = layers,
          .context_length = context_length,
          .attention = {.heads = heads, .kv_heads = kv_heads, .head_dim = head_dim, .bias = bias, .output_bias = bias},
          .rope = read_rope_config(config, context_length),
          .norm_epsilon = config.number("rms_norm_eps", 1e-6),
          .mlp_bias = config.flag("mlp_bias", false),
          .tied_head = config.flag("tie_word_embeddings", false),
          .kinds = std::vector<LayerKind>(layers),
          .activation = read_activation(config, "hidden_act", Activation::kSilu)};
}

// `slides` says which layers have the window, unless layer_types does.
template <class Rule>
void read_windows(const ConfigReader& config, DecoderConfig& decoder, bool enabled, Rule slides) {
  const int64_t window = decoder.attention.window = enabled ? config.size("sliding_window", 0) : 0;
  const std::vector<size_t> types = config.choices("layer_types", {"full_attention", "sliding_attention"});
  require(!config.has("layer_types") || std::ssize(types) == decoder.layers,
          "layer_types has {} entries, but num_hidden_layers is {}", types.size(), decoder.layers);
  for (int64_t i = 0; i < decoder.layers; ++i) {
    decoder.kinds[i].sliding = types.empty() ? window > 0 && slides(i) : types[i] == 1;
    require(!decoder.kinds[i].sliding || window > 0, "layer_types has sliding_attention, which needs {}",
            enabled ? "a sliding_window" : "use_sliding_window");
  }
}

bool every_layer(int64_t /*index*/) { return true; }

double read_start_deviation(const ConfigReader& config) { return config.number("initializer_range", 0.02); }

void read_llama(const ConfigReader& config, DecoderConfig& decoder) {
  config.refuse("layer_types");
  require(config.size("sliding_window", decoder.context_length) >= decoder.context_length,
          "sliding_window needs model_type \"mistral\"");
}

void read_mistral(const ConfigReader& config, DecoderConfig& decoder) {
  config.refuse("layer_types");
  config.refuse("attention_bias", "false");
  config.refuse("mlp_bias", "false");
  read_windows(config, decoder, true, every_layer);
}

void read_qwen(const ConfigReader& config, DecoderConfig& decoder, int64_t first_sliding) {
  config.refuse("mlp_bias", "false");
  config.refuse("dual_chunk_attention_config");
  read_windows(config, decoder, config.flag("use_sliding_window", false),
               [&](int64_t index) { return index >= first_sliding; });
  decoder.start_deviation = read_start_deviation(config);
}

void read_qwen2(const ConfigReader& config, DecoderConfig& decoder) {
  read_qwen(config, decoder, config.count("max_window_layers", 28));
  decoder.attention.bias = true;
  decoder.attention.output_bias = false;
}

void read_qwen3(const ConfigReader& config, DecoderConfig& decoder) {
  read_qwen(config, decoder, config.count("max_window_layers", 28));
  decoder.attention.head_norm = decoder.norm();
}

void read_qwen3_moe(const ConfigReader& config, DecoderConfig& decoder) {
  config.refuse("layer_types");
  read_qwen(config, decoder, 0);
  decoder.attention.head_norm = decoder.norm();
  const int64_t count = config.count("num_local_experts", config.count("num_experts", 128));
  if (count == 0) return;
  decoder.experts = {.count = count,
                     .chosen = config.size("num_experts_per_tok", 8),
                     .hidden_width = config.size("moe_intermediate_size", 768, ConfigReader::kLargestSize / count),
                     .renormalise = config.flag("norm_topk_prob", false),
                     .activation = decoder.activation};
  decoder.experts.balancing_loss = read_balancing_loss(config);
  require(decoder.experts.chosen <= count, "num_experts_per_tok {} is more than num_experts {}", decoder.experts.chosen,
          count);
  const int64_t step = config.size("decoder_sparse_step", 1);
  for (int64_t index = step - 1; index < decoder.layers; index += step) decoder.kinds[index].sparse = true;
  for (const int64_t index : config.numbers("mlp_only_layers", 0)) {
    if (index < decoder.layers) decoder.kinds[index].sparse = false;
  }
}

void read_gemma2(const ConfigReader& config, DecoderConfig& decoder) {
  config.refuse("mlp_bias", "false");
  config.refuse("use_bidirectional_attention", "false");
  read_windows(config, decoder, true, [](int64_t index) { return index % 2 == 0; });
  decoder.activation = read_activation(config, "hidden_activation", Activation::kGeluTanh);
  decoder.attention.scale = 1 / std::sqrt(config.number("query_pre_attn_scalar", 256));
  decoder.attention.soft_cap = config.number("attn_logit_softcapping", 0);
  decoder.logit_soft_cap = config.number("final_logit_softcapping", 0);
  decoder.embedding_scale = std::sqrt(decoder.width);
  decoder.gain_plus_one = decoder.output_norms = true;
  decoder.start_deviation = read_start_deviation(config);
}

// For choices that transformers would pass over in silence under any type that it knows.
constexpr std::string_view kOwnType = "treadle_transformer";

void read_own_type(const ConfigReader& config, DecoderConfig& decoder) {
  read_windows(config, decoder, true, every_layer);
  decoder.layer_norm = config.choice("norm_type", {"rms_norm", "layer_norm"}, "rms_norm") == 1;
  decoder.gated = config.flag("gated_mlp", true);
  if (config.flag("qk_norm", false)) decoder.attention.head_norm = decoder.norm();
}

struct DecoderType {
  std::string_view model_type;
  std::string_view class_name;
  void (*read)(const ConfigReader&, DecoderConfig&);
  std::string_view defaults;  // What transformers gives a key that is left out, which it does not give to a null.
};

constexpr std::array kDecoderTypes = {
    DecoderType{"llama", "LlamaForCausalLM", read_llama, "{}"},
    DecoderType{"mistral", "MistralForCausalLM", read_mistral,
                R"({"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096})"},
    DecoderType{"qwen2", "Qwen2ForCausalLM", read_qwen2,
                R"({"max_position_embeddings": 32768, "num_key_value_heads": 32, "sliding_window": 4096})"},
    DecoderType{"qwen3", "Qwen3ForCausalLM", read_qwen3,
                R"({"max_position_embeddings": 32768, "num_key_value_heads": 32, "sliding_window": 4096,
                    "head_dim": 128})"},
    DecoderType{"qwen3_moe", "Qwen3MoeForCausalLM", read_qwen3_moe,
                R"({"max_position_embeddings": 32768, "num_key_value_heads": 4, "sliding_window": 4096})"},
    DecoderType{"gemma2", "Gemma2ForCausalLM", read_gemma2,
                R"({"max_position_embeddings": 8192, "num_key_value_heads": 4, "sliding_window": 4096, "head_dim": 256,
                    "tie_word_embeddings": true, "attn_logit_softcapping": 50, "final_logit_softcapping": 30})"},
    DecoderType{kOwnType, "TreadleTransformerForCausalLM", read_own_type, "{}"},
};

}  // namespace

void refuse_own_keys(const ConfigReader& config) {
  try {
    config.refuse("norm_type", R"("rms_norm")");
    config.refuse("gated_mlp", "true");
    config.refuse("qk_norm", "false");
  } catch (const Error& error) {
    fail("{}, unless model_type is \"{}\"", error.what(), kOwnType);
  }
}

float read_balancing_loss(const ConfigReader& config) {
  constexpr std::string_view kKey = "router_aux_loss_coef";
  return config.json().value(kKey, Json()) == 0 ? 0 : static_cast<float>(config.number(kKey, 0.001));
}

DecoderConfig read_decoder_config(const ConfigReader& config) {
  const auto* type = std::ranges::find(kDecoderTypes, config.text("model_type"), &DecoderType::model_type);
  assert(type != kDecoderTypes.end());
  if (type->model_type != kOwnType) refuse_own_keys(config);
  Json json = config.json();
  const Json defaults = parse_json(type->defaults, type->model_type);
  for (const auto& [key, value] : defaults.items()) json.emplace(key, Json(value));
  const ConfigReader completed(json);
  DecoderConfig decoder = read_shared_keys(completed);
  type->read(completed, decoder);
  decoder.class_name = type->class_name;
  return decoder;
}

}  // namespace treadle
