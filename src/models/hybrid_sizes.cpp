#include "models/hybrid_sizes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "models/proportions.h"

namespace treadle {
namespace {

struct HybridProportions : Proportions {
  int64_t head_dim;

  int64_t heads() const { return width / head_dim; }
  bool attends(int64_t number) const { return number % std::min<int64_t>(4, layers) == 0; }  // Counting from 1.
};

int64_t delta_head_dim(int64_t width) { return width < 64 ? 16 : width < 256 ? 32 : width < 1024 ? 64 : 128; }

HybridProportions hybrid_proportions(const SizeRequest& request, Tying tying) {
  // About 5 squares of the width mix tokens, and 8 are the MLP.
  const Proportions found = proportions_for(request, {.head_dim = delta_head_dim,
                                                      .layer = [](int64_t width) { return 13 * width * width; },
                                                      .tying = tying,
                                                      .fewest_layers = 2});
  return {found, delta_head_dim(found.width)};
}

// Adds the keys that both families have. The MLPs take what the rest leaves of the size.
Json with_common_keys(Json config, const HybridProportions& shape, const SizeRequest& request) {
  config.update({{"vocab_size", request.vocab_size},
                 {"hidden_size", shape.width},
                 {"intermediate_size", shape.width},
                 {"num_hidden_layers", shape.layers},
                 {"num_attention_heads", shape.heads()},
                 {"num_key_value_heads", shape.heads()},
                 {"hidden_act", "silu"},
                 {"tie_word_embeddings", shape.tied_head}});
  const int64_t spare = request.parameters - make_architecture(config, "--size")->parameter_count();
  const int64_t more = std::clamp<int64_t>(spare / (3 * shape.width * shape.layers), 0, 7 * shape.width);
  const int64_t unit = std::min<int64_t>(32, shape.head_dim / 2);
  config["intermediate_size"] = shape.width + (more + unit / 2) / unit * unit;
  return config;
}

}  // namespace

Json kimi_linear_for_size(const SizeRequest& request) {
  const HybridProportions shape = hybrid_proportions(request, Tying::kNever);
  Json linear = {{"num_heads", shape.heads()},
                 {"head_dim", shape.head_dim},
                 {"short_conv_kernel_size", 4},
                 {"kda_layers", Json::array()},
                 {"full_attn_layers", Json::array()}};
  for (int64_t number = 1; number <= shape.layers; ++number) {
    linear[shape.attends(number) ? "full_attn_layers" : "kda_layers"].push_back(number);
  }
  return with_common_keys({{"model_type", "kimi_linear"},
                           {"model_max_length", request.context_length},
                           {"linear_attn_config", linear},
                           {"kv_lora_rank", std::min<int64_t>(512, shape.width / 2)},
                           {"qk_nope_head_dim", shape.head_dim},
                           {"qk_rope_head_dim", shape.head_dim / 2},
                           {"v_head_dim", shape.head_dim},
                           {"mla_use_nope", true},
                           {"first_k_dense_replace", shape.layers},
                           {"rms_norm_eps", 1e-5}},
                          shape, request);
}

Json qwen35_for_size(const SizeRequest& request) {
  const HybridProportions shape = hybrid_proportions(request, Tying::kWhereLarge);
  Json types = Json::array();
  for (int64_t number = 1; number <= shape.layers; ++number) {
    types.push_back(shape.attends(number) ? "full_attention" : "linear_attention");
  }
  const Json rope = {{"rope_type", "default"}, {"rope_theta", 10000.0}, {"partial_rotary_factor", 0.25}};
  return with_common_keys({{"model_type", "qwen3_5_text"},
                           {"max_position_embeddings", request.context_length},
                           {"layer_types", types},
                           {"linear_num_key_heads", shape.heads()},
                           {"linear_num_value_heads", shape.heads()},
                           {"linear_key_head_dim", shape.head_dim},
                           {"linear_value_head_dim", shape.head_dim},
                           {"linear_conv_kernel_dim", 4},
                           {"head_dim", shape.head_dim},
                           {"rope_parameters", rope},
                           {"rms_norm_eps", 1e-6}},
                          shape, request);
}

}  // namespace treadle
