#include "models/hybrid_config.h"

#include "core/error.h"

namespace treadle {

int64_t read_layer_count(const ConfigReader& config) { return config.size("num_hidden_layers", {}, 1024); }

std::optional<std::vector<bool>> read_layer_kinds(const ConfigReader& config, std::string_view key,
                                                  std::string_view first, std::string_view second) {
  if (!config.has(key)) return std::nullopt;
  const std::vector<size_t> kinds = config.choices(key, {first, second});
  require(std::ssize(kinds) == read_layer_count(config), "{} has {} entries, but num_hidden_layers is {}", key,
          kinds.size(), read_layer_count(config));
  return std::vector<bool>(kinds.begin(), kinds.end());
}

std::optional<std::vector<bool>> read_attending_layers(const ConfigReader& config) {
  return read_layer_kinds(config, "layer_types", "linear_attention", "full_attention");
}

HybridConfig read_hybrid_basics(const ConfigReader& config, double default_epsilon) {
  config.refuse("hidden_act", R"("silu")");
  config.refuse("is_causal", "true");
  config.refuse("sliding_window");
  return {.vocab_size = config.size("vocab_size"),
          .width = config.size("hidden_size"),
          .norm = {.epsilon = static_cast<float>(config.number("rms_norm_eps", default_epsilon))},
          .tied_head = config.flag("tie_word_embeddings", false),
          .start_deviation = config.number("initializer_range", 0.02)};
}

}  // namespace treadle
