// Reads Qwen3.5's config.json, with transformers' defaults.
#include <cmath>
#include <nlohmann/json.hpp>

#include "models/decoder_config.h"
#include "models/hybrid_config.h"
#include "models/qwen3_5.h"
#include "models/rope_config.h"

namespace treadle {
namespace {

bool is_sparse_qwen(const ConfigReader& config) { return config.text("model_type").starts_with("qwen3_5_moe"); }

// The text part's keys, as a configuration of their own.
Json flat_text_json(const ConfigReader& config) {
  Json json = config.object("text_config").value_or(config).json();
  json["model_type"] = is_sparse_qwen(config) ? "qwen3_5_moe_text" : "qwen3_5_text";
  json["architectures"] = Json::array({is_sparse_qwen(config) ? "Qwen3_5MoeForCausalLM" : "Qwen3_5ForCausalLM"});
  if (config.has("tie_word_embeddings")) json["tie_word_embeddings"] = config.flag("tie_word_embeddings", false);
  return json;
}

std::vector<bool> read_qwen_mixers(const ConfigReader& config) {
  const int64_t interval = config.size("full_attention_interval", 4);
  std::vector<bool> regular(read_layer_count(config));
  for (int64_t index = interval - 1; index < std::ssize(regular); index += interval) regular[index] = true;
  return read_attending_layers(config).value_or(regular);
}

DeltaConfig read_delta_net(const ConfigReader& config, float norm_epsilon) {
  config.refuse("output_gate_type", R"("swish")");
  const int64_t heads = config.size("linear_num_value_heads", 32, kMostParts);
  const int64_t key_heads = config.size("linear_num_key_heads", 16);
  require(heads % key_heads == 0, "linear_num_value_heads {} is not a multiple of linear_num_key_heads {}", heads,
          key_heads);
  return {.heads = heads,
          .key_heads = key_heads,
          .key_dim = read_part_size(config, "linear_key_head_dim", 128, heads),
          .value_dim = read_part_size(config, "linear_value_head_dim", 128, heads),
          .taps = config.size("linear_conv_kernel_dim", 4),
          .norm_epsilon = norm_epsilon};
}

SelfAttentionConfig read_gated_attention(const ConfigReader& config, const NormConfig& norm) {
  config.refuse("attn_output_gate", "true");
  const int64_t heads = config.size("num_attention_heads", 16, kMostParts);
  const int64_t kv_heads = config.size("num_key_value_heads", is_sparse_qwen(config) ? 2 : 4);
  require(heads % kv_heads == 0, "num_attention_heads {} is not a multiple of num_key_value_heads {}", heads, kv_heads);
  const bool bias = config.flag("attention_bias", false);
  return {.heads = heads,
          .kv_heads = kv_heads,
          .head_dim = read_part_size(config, "head_dim", 256, heads),
          .bias = bias,
          .output_bias = bias,
          .head_norm = norm,
          .gated = true};
}

ExpertsConfig read_qwen_experts(const ConfigReader& config) {
  config.refuse("norm_topk_prob", "true");
  config.refuse("decoder_sparse_step", "1");
  config.refuse("mlp_only_layers", "[]");
  const int64_t count = config.size("num_experts", 256, kMostParts);
  const int64_t chosen = config.size("num_experts_per_tok", 8);
  require(chosen <= count, "num_experts_per_tok is {}, but num_experts is only {}", chosen, count);
  return {.count = count,
          .chosen = chosen,
          .hidden_width = read_part_size(config, "moe_intermediate_size", 512, count),
          .balancing_loss = read_balancing_loss(config)};
}

HybridConfig read_qwen35(const Json& json) {
  const ConfigReader config(json);
  config.refuse("quantization_config");  // It may have been nested.
  HybridConfig result = read_hybrid_basics(config, 1e-6);
  result.json = std::make_shared<Json>(json);
  result.norm.plus_one = true;
  result.context_length = config.size("max_position_embeddings", 32768);
  result.attends = read_qwen_mixers(config);
  result.sparse.assign(result.attends.size(), is_sparse_qwen(config));
  result.delta = read_delta_net(config, result.norm.epsilon);
  if (is_sparse_qwen(config)) {
    result.experts = read_qwen_experts(config);
    result.shared_width = config.size("shared_expert_intermediate_size", 512);
  } else {
    result.hidden_width = config.size("intermediate_size", 12288);
  }
  return result;
}

struct PartialRope {
  RopeConfig rope;
  int64_t pairs;
};

// Only the start of each head turns. mrope_section shares the pairs among a picture's axes, which text does not have.
PartialRope read_partial_rope(Json json, int64_t head_dim, int64_t context_length) {
  constexpr std::string_view kShareKey = "partial_rotary_factor";
  double share = ConfigReader(json).number(kShareKey, 0.25);
  json.erase(kShareKey);
  const char* key = ConfigReader(json).object("rope_scaling") ? "rope_scaling" : "rope_parameters";
  if (const std::optional<ConfigReader> inner = ConfigReader(json).object(key)) {
    share = inner->number(kShareKey, share);
    json[key].erase(kShareKey);
    json[key].erase("mrope_section");
  }
  const double turned = std::floor(share * static_cast<double>(head_dim));
  const double pairs = std::ceil(turned / 2);
  require(pairs >= 1 && 2 * pairs <= static_cast<double>(head_dim),
          "partial_rotary_factor {} makes RoPE turn {} pairs in a head_dim of {}", share, pairs, head_dim);
  RopeConfig rope = read_rope_config(ConfigReader(json), context_length);
  rope.base = std::pow(rope.base, 2 * pairs / turned);  // Pair i has base^(-2i / turned), even if that is odd.
  return {rope, static_cast<int64_t>(pairs)};
}

}  // namespace

Qwen35::Qwen35(const ConfigReader& config)
    : Hybrid(read_qwen35(flat_text_json(config))),
      attention_(read_gated_attention(ConfigReader(*settings().json), settings().norm)) {
  const auto [rope, pairs] = read_partial_rope(*settings().json, attention_.head_dim, settings().context_length);
  rope_frequencies_ = rope_frequencies(rope, 2 * pairs);
  rope_ = rope;
}

}  // namespace treadle
