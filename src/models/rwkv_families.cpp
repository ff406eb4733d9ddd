// RWKV-7's configuration as flash-linear-attention writes it, and ARWKV-7's as its authors do.
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/arithmetic.h"
#include "models/family.h"
#include "models/proportions.h"
#include "models/rwkv7.h"

namespace treadle {
namespace {

constexpr int64_t kRwkvHeadDim = 64;

TimeMixRanks read_ranks(const ConfigReader& config, int64_t usual_value_rank) {
  return {.decay = config.size("decay_low_rank_dim", 64),
          .erase = config.size("a_low_rank_dim", 64),
          .value = config.size("v_low_rank_dim", usual_value_rank),
          .gate = config.size("gate_low_rank_dim", 128)};
}

RwkvConfig read_rwkv_sizes(const ConfigReader& config, std::string_view class_name, std::string_view head_key,
                           int64_t usual_head_dim) {
  constexpr int64_t kMostRwkvLayers = 1024;
  constexpr int64_t kWidestHead = 4096;
  const auto json = std::make_shared<Json>(config.json());
  (*json)["architectures"] = Json::array({class_name});
  const int64_t width = config.size("hidden_size");
  const int64_t head_dim = config.size(head_key, usual_head_dim, kWidestHead);
  require(head_dim > 0 && width % head_dim == 0, "hidden_size {} is not a multiple of {} {}", width, head_key,
          head_dim);
  return {.json = json,
          .vocab_size = config.size("vocab_size"),
          .width = width,
          .layers = config.size("num_hidden_layers", {}, kMostRwkvLayers),
          .context_length = config.size("max_position_embeddings", 2048),
          .time_mix = {.head_dim = head_dim},
          .tied_head = config.flag("tie_word_embeddings", false)};
}

std::shared_ptr<const Architecture> make_rwkv7(const ConfigReader& reader) {
  const int64_t width = reader.size("hidden_size");
  int64_t head_dim = kRwkvHeadDim;
  if (reader.mentions("head_dim") && !reader.has("head_dim")) {  // Only then does the number of heads count.
    const int64_t heads = reader.size("num_heads");
    require(width % heads == 0, "hidden_size {} is not a multiple of num_heads {}", width, heads);
    head_dim = width / heads;
  }
  RwkvConfig config = read_rwkv_sizes(reader, "RWKV7ForCausalLM", "head_dim", head_dim);
  reader.refuse("attn");
  reader.refuse("hidden_act", R"("sqrelu")");
  reader.refuse("norm_first", "true");
  reader.refuse("norm_bias", "true");
  const bool by_layer = reader.has("value_dim") && reader.json().at("value_dim").is_array();
  reader.refuse("value_dim", (by_layer ? Json(std::vector(config.layers, width)) : Json(width)).dump());

  config.hidden_width = reader.has("intermediate_size")
                            ? reader.size("intermediate_size")
                            : round_up(static_cast<int64_t>(std::min(reader.number("hidden_ratio", 4), 1024.0) *
                                                            static_cast<double>(width)),
                                       32);
  require(config.hidden_width > 0, "hidden_ratio times hidden_size is less than 1");
  config.norm = {.epsilon = static_cast<float>(reader.number("norm_eps", 1e-5)), .centred = true};
  config.time_mix.ranks = read_ranks(reader, 16);
  config.time_mix.group_norm_epsilon = static_cast<float>(config.time_mix.head_dim) * config.norm.epsilon;
  return std::make_shared<Rwkv7>(config);
}

std::shared_ptr<const Architecture> make_arwkv7(const ConfigReader& reader) {
  RwkvConfig config = read_rwkv_sizes(reader, "RwkvHybridForCausalLM", "head_size", kRwkvHeadDim);
  std::vector<int64_t> all_layers(config.layers);
  std::iota(all_layers.begin(), all_layers.end(), 0);
  reader.refuse("wkv_layers", Json(all_layers).dump());
  reader.refuse("wkv_version", "7");
  reader.refuse("wkv_use_vfirst", "true");
  reader.refuse("hidden_act", R"("silu")");

  config.hidden_width = reader.size("intermediate_size");
  config.norm = {.epsilon = static_cast<float>(reader.number("rms_norm_eps", 1e-6))};
  config.start_deviation = reader.number("initializer_range", 0.02);
  config.time_mix.ranks = read_ranks(reader, 32);
  if (!reader.flag("wkv_has_gate", false)) config.time_mix.ranks.gate = 0;
  if (reader.flag("wkv_has_group_norm", true)) {
    config.time_mix.group_norm_epsilon = static_cast<float>(1e-5 * std::pow(reader.size("head_size_divisor", 8), 2));
  }
  return std::make_shared<Arwkv7>(config);
}

TimeMixRanks usual_ranks(int64_t width) {
  const auto rank = [&](double factor) {
    return 32 * std::max<int64_t>(1, std::llround(factor * std::sqrt(width) / 32));
  };
  return {rank(2.5), rank(2.5), rank(1.7), rank(5)};
}

// With the keys that both have.
Json rwkv_for_size(const SizeRequest& request, Json config, TimeMixRanks (*ranks_for)(int64_t),
                   int64_t (*hidden_width)(int64_t), int64_t mlp_matrices) {
  const auto layer = [&](int64_t width) {
    const auto [decay, erase, value, gate] = ranks_for(width);
    return width * (4 * width + 2 * (decay + erase + value + gate) + mlp_matrices * hidden_width(width));
  };
  const Proportions shape = proportions_for(request, {[](int64_t) { return kRwkvHeadDim; }, layer, Tying::kNever});
  const TimeMixRanks ranks = ranks_for(shape.width);
  config.update({{"vocab_size", request.vocab_size},
                 {"hidden_size", shape.width},
                 {"intermediate_size", hidden_width(shape.width)},
                 {"num_hidden_layers", shape.layers},
                 {"decay_low_rank_dim", ranks.decay},
                 {"a_low_rank_dim", ranks.erase},
                 {"v_low_rank_dim", ranks.value},
                 {"gate_low_rank_dim", ranks.gate},
                 {"max_position_embeddings", request.context_length},
                 {"tie_word_embeddings", false}});
  return config;
}

Json rwkv7_for_size(const SizeRequest& request) {
  const Json keys = {{"model_type", "rwkv7"}, {"head_dim", kRwkvHeadDim}, {"norm_eps", 1e-5}};
  return rwkv_for_size(request, keys, usual_ranks, [](int64_t width) { return 4 * width; }, 2);
}

Json arwkv7_for_size(const SizeRequest& request) {
  const Json keys = {{"model_type", "rwkv_hybrid"}, {"head_size", kRwkvHeadDim},  {"wkv_version", 7},
                     {"wkv_has_gate", true},        {"wkv_has_group_norm", true}, {"rms_norm_eps", 1e-6}};
  // The authors' code has these at every width.
  return rwkv_for_size(request, keys, [](int64_t) { return TimeMixRanks{64, 64, 32, 128}; }, usual_gated_width, 3);
}

}  // namespace

std::span<const Family> rwkv_families() {
  static constexpr std::array kFamilies = {Family{"rwkv7", make_rwkv7, "rwkv7", rwkv7_for_size},
                                           Family{"rwkv_hybrid", make_arwkv7, "arwkv7", arwkv7_for_size}};
  return kFamilies;
}

}  // namespace treadle
