#include "models/activation_config.h"

#include <map>

namespace treadle {

Activation read_activation(const ConfigReader& config, std::string_view key, Activation fallback) {
  const std::map<std::string, Activation> aliases = {
      {"swish", Activation::kSilu},         {"gelu_python", Activation::kGelu},
      {"gelu_new", Activation::kGeluTanh},  {"gelu_accurate", Activation::kGeluTanh},
      {"gelu_fast", Activation::kGeluTanh}, {"gelu_python_tanh", Activation::kGeluTanh}};
  if (const auto alias = aliases.find(config.text(key, "")); alias != aliases.end()) return alias->second;
  const auto& names = Names<Activation>::kAll;
  return static_cast<Activation>(config.choice(key, {names.begin(), names.end()}, format_as(fallback)));
}

}  // namespace treadle
