// Reads Kimi Linear's config.json, as its authors spell it and as transformers does, with transformers' defaults.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "models/hybrid_config.h"
#include "models/kimi_linear.h"

namespace treadle {
namespace {

constexpr std::string_view kLinearKey = "linear_attn_config";

std::string_view spelling(const ConfigReader& config, std::string_view authors, std::string_view other) {
  return config.has(authors) ? authors : other;
}

// Which layers attend, by the two lists that count them from 1. None if there is neither.
std::optional<std::vector<bool>> read_layer_lists(const ConfigReader& config, int64_t layers) {
  const std::optional<ConfigReader> linear = config.object(kLinearKey);
  if (!linear || (!linear->has("kda_layers") && !linear->has("full_attn_layers"))) return std::nullopt;
  std::vector<bool> listed(layers);
  std::vector<bool> attends(layers);
  for (const std::string_view key : {"kda_layers", "full_attn_layers"}) {
    require(linear->has(key), "{}.{} is missing; write [] for no layers", kLinearKey, key);
    for (const int64_t number : linear->numbers(key, 1)) {
      require(number <= layers, "{}.{} has {}, but layers count from 1 to {}", kLinearKey, key, number, layers);
      const int64_t index = number - 1;
      require(!listed[index], "layer {} is listed twice in kda_layers and full_attn_layers", number);
      listed[index] = true;
      attends[index] = key == "full_attn_layers";
    }
  }
  const int64_t unlisted = std::ranges::find(listed, false) - listed.begin();
  require(unlisted == layers, "layer {} is in neither kda_layers nor full_attn_layers", unlisted + 1);
  return attends;
}

std::vector<bool> read_kimi_mixers(const ConfigReader& config) {
  const int64_t layers = read_layer_count(config);
  const auto by_types = read_attending_layers(config);
  const auto by_lists = read_layer_lists(config, layers);
  require(!by_types || !by_lists || by_types == by_lists, "layer_types disagrees with kda_layers and full_attn_layers");
  std::vector<bool> usual(layers);
  for (int64_t index = 4; index < layers; index += 4) usual[index] = true;
  return by_types.value_or(by_lists.value_or(usual));
}

std::vector<bool> read_sparse_layers(const ConfigReader& config) {
  config.refuse("moe_layer_freq", "1");
  const int64_t dense_layers = config.count("first_k_dense_replace", 1);
  std::vector<bool> sparse(read_layer_count(config));
  for (int64_t index = dense_layers; index < std::ssize(sparse); ++index) sparse[index] = true;
  return read_layer_kinds(config, "mlp_layer_types", "dense", "sparse").value_or(sparse);
}

DeltaConfig read_kda(const ConfigReader& config, float norm_epsilon) {
  const Json nothing = Json::object();
  const ConfigReader linear = config.object(kLinearKey).value_or(ConfigReader(nothing));
  linear.refuse("gate_lower_bound");
  linear.refuse("use_full_rank_gate", "false");
  const int64_t heads = linear.size("num_heads", config.size("linear_num_heads", 32, kMostParts), kMostParts);
  return {.heads = heads,
          .key_dim = read_part_size(linear, "head_dim", read_part_size(config, "linear_head_dim", 128, heads), heads),
          .taps = linear.size("short_conv_kernel_size", config.size("linear_conv_kernel_dim", 4)),
          .norm_epsilon = norm_epsilon};
}

LatentAttentionConfig read_latent_attention(const ConfigReader& config) {
  config.refuse("mla_use_nope", "true");
  config.refuse("mla_use_output_gate", "false");
  const int64_t heads = config.size("num_attention_heads", 32, kMostParts);
  config.refuse("num_key_value_heads", std::to_string(heads));
  return {.heads = heads,
          .rank = read_part_size(config, "kv_lora_rank", 512, heads),
          .query_rank = config.size("q_lora_rank", 0),
          .own_key_dim = read_part_size(config, "qk_nope_head_dim", 128, heads),
          .shared_key_dim = read_part_size(config, "qk_rope_head_dim", 64, heads),
          .value_dim = read_part_size(config, "v_head_dim", 128, heads),
          .bias = config.flag("attention_bias", false)};
}

ExpertsConfig read_kimi_experts(const ConfigReader& config) {
  config.refuse("moe_router_activation_func", R"("sigmoid")");
  config.refuse("routed_expert_hidden_size");
  config.refuse(spelling(config, "num_expert_group", "n_group"), "1");
  config.refuse("topk_group", "1");
  const int64_t count = config.size(spelling(config, "num_experts", "num_local_experts"), 256, kMostParts);
  const int64_t chosen = config.size(spelling(config, "num_experts_per_token", "num_experts_per_tok"), 8);
  require(chosen <= count, "num_experts_per_token is {}, but num_experts is only {}", chosen, count);
  return {.count = count,
          .chosen = chosen,
          .hidden_width = read_part_size(config, "moe_intermediate_size", 1024, count),
          .routing = Routing::kBiasedSigmoid,
          .renormalise = config.flag(spelling(config, "moe_renormalize", "norm_topk_prob"), true),
          .scale = static_cast<float>(config.number("routed_scaling_factor", 2.446))};
}

// For the keys added here transformers assumes the largest model's values, with which it cannot run a smaller one.
Json completed_kimi_json(const ConfigReader& config) {
  Json json = config.json();
  json["architectures"] = Json::array({"KimiLinearForCausalLM"});
  json["num_key_value_heads"] = config.size("num_attention_heads", 32);
  json.emplace("pad_token_id", nullptr);
  json.erase("auto_map");  // It names code that is not saved with the model.
  return json;
}

HybridConfig read_kimi_linear(const ConfigReader& config) {
  config.refuse("attn_res_block_size");
  config.refuse("tie_word_embeddings", "false");  // transformers would load it with a random head.
  HybridConfig result = read_hybrid_basics(config, 1e-5);
  result.json = std::make_shared<Json>(completed_kimi_json(config));
  result.context_length = config.size(spelling(config, "model_max_length", "max_position_embeddings"), 1 << 20);
  result.attends = read_kimi_mixers(config);
  result.sparse = read_sparse_layers(config);
  result.delta = read_kda(config, result.norm.epsilon);
  result.hidden_width = config.size("intermediate_size", 9216);
  if (std::ranges::contains(result.sparse, true)) {
    result.experts = read_kimi_experts(config);
    const int64_t shared = config.count(spelling(config, "num_shared_experts", "n_shared_experts"), 1);
    result.shared_width = shared * result.experts.hidden_width;
    require(result.shared_width <= ConfigReader::kLargestSize, "num_shared_experts {} is too many", shared);
  }
  return result;
}

}  // namespace

KimiLinear::KimiLinear(const ConfigReader& config)
    : Hybrid(read_kimi_linear(config)), attention_(read_latent_attention(config)) {}

}  // namespace treadle
