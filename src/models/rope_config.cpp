#include "models/rope_config.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace treadle {
namespace {

// YaRN sharpens attention to make up for the longer context.
double yarn_magnitude(const ConfigReader& rope, double factor) {
  const auto magnitude = [&](double strength) { return factor <= 1 ? 1 : 1 + 0.1 * strength * std::log(factor); };
  const bool has_ratio = rope.has("mscale") && rope.has("mscale_all_dim");
  return rope.number(
      "attention_factor",
      has_ratio ? magnitude(rope.number("mscale")) / magnitude(rope.number("mscale_all_dim")) : magnitude(1));
}

// LongRoPE changes its factors when a sequence passes the original context, unless its two lists are the same.
ListedScaling read_listed_scaling(const ConfigReader& rope) {
  const Json factors = rope.json().value("short_factor", Json());
  require(factors.is_array() && factors == rope.json().value("long_factor", Json()),
          "rope_type \"longrope\" is implemented only with one list as both short_factor and long_factor");
  ListedScaling scaling;
  for (const Json& factor : factors) {
    require(factor.is_number() && factor >= 1e-20 && factor <= 1e20, "RoPE's factors must be from 1e-20 to 1e20");
    scaling.factors.push_back(factor.get<double>());
  }
  return scaling;
}

}  // namespace

RopeConfig read_rope_config(const ConfigReader& config, int64_t context_length) {
  RopeConfig result;
  result.base = config.number("rope_theta", result.base);
  config.refuse("partial_rotary_factor", "1");
  config.refuse("rope_interleaved", "false");
  std::optional<ConfigReader> rope = config.object("rope_scaling");
  if (!rope) rope = config.object("rope_parameters");
  if (!rope) return result;

  result.base = rope->number("rope_theta", result.base);
  rope->refuse("partial_rotary_factor", "1");
  for (const char* key : {"mrope_section", "full_attention", "llama_4_scaling_beta"}) rope->refuse(key);
  const std::string type = rope->text("rope_type", rope->text("type", "default"));
  constexpr std::string_view kOriginalKey = "original_max_position_embeddings";
  const double original = config.size(kOriginalKey, rope->size(kOriginalKey, context_length));
  if (type == "linear") {
    result.scaling = LinearScaling{rope->number("factor")};
  } else if (type == "llama3") {
    const Llama3Scaling scaling{rope->number("factor"), original, rope->number("low_freq_factor"),
                                rope->number("high_freq_factor")};
    require(scaling.low_turns < scaling.high_turns, "RoPE's high_freq_factor must be above its low_freq_factor");
    result.scaling = scaling;
  } else if (type == "yarn") {
    require(result.base > 1, "YaRN needs a rope_theta above 1");
    const double factor = rope->number("factor", context_length / original);
    result.scaling = YarnScaling{factor, original, rope->number("beta_slow", 1), rope->number("beta_fast", 32),
                                 rope->flag("truncate", true)};
    result.magnitude = yarn_magnitude(*rope, factor);
  } else if (type == "longrope") {
    result.scaling = read_listed_scaling(*rope);
    const double factor = std::max(1.0, rope->number("factor", context_length / original));
    require(original > 1, "LongRoPE needs an {} above 1", kOriginalKey);
    result.magnitude = rope->number("attention_factor", std::sqrt(1 + std::log(factor) / std::log(original)));
  } else {
    require(type == "default", "rope_type \"{}\" is not implemented; default, linear, llama3, yarn and longrope are",
            type);
  }
  return result;
}

}  // namespace treadle
