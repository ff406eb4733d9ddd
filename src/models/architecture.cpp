#include "models/architecture.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "models/family.h"
#include "models/outline.h"

namespace treadle {
namespace {

// `what` is the name of `key` in errors.
const Family& find_family(std::string_view Family::* key, std::string_view what, std::string_view name) {
  std::vector<std::string_view> known;
  for (const std::span<const Family> families : {transformer_families(), rwkv_families(), delta_families()}) {
    for (const Family& family : families) {
      if ((family.*key).empty()) continue;
      if (family.*key == name) return family;
      known.push_back(family.*key);
    }
  }
  fail("{} \"{}\" is not implemented; there is {}", what, name, fmt::format("{}", fmt::join(known, ", ")));
}

}  // namespace

std::vector<Parameter> Architecture::parameters() const { return Outline(*this).parameters; }

int64_t Architecture::parameter_count() const {
  int64_t count = 0;
  for (const Parameter& parameter : parameters()) count += f32(parameter.shape).size();
  return count;
}

std::shared_ptr<const Architecture> make_architecture(const Json& config, std::string_view origin) {
  constexpr int64_t kMostParameters = 10'000'000'000'000;  // Any count of their bytes is then far from overflowing.
  try {
    const ConfigReader reader(config);
    reader.refuse("quantization_config");
    auto architecture = find_family(&Family::model_type, "model_type", reader.text("model_type")).make(reader);
    require(architecture->parameter_count() <= kMostParameters, "it describes over ten trillion parameters");
    return architecture;
  } catch (const Error& error) {
    fail("{}: {}", origin, error.what());
  }
}

std::shared_ptr<const Architecture> read_architecture(const Path& config_file) {
  return make_architecture(read_json(config_file), config_file.string());
}

Json config_for_size(std::string_view name, const SizeRequest& request) {
  require(request.parameters > 0, "a model's size must be positive");
  return find_family(&Family::arch, "--arch", name).for_size(request);
}

}  // namespace treadle
