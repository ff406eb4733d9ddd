#include <array>
#include <nlohmann/json.hpp>

#include "models/family.h"
#include "models/llama.h"
#include "models/llama_sizes.h"

namespace treadle {

std::span<const Family> transformer_families() {
  static constexpr std::array kFamilies = {
      Family{"llama", make_from_config<Llama>, "llama",
             [](const SizeRequest& size) { return plain_llama_config(llama_for_size(size)); }},
      Family{"mistral", make_from_config<Llama>},
  };
  return kFamilies;
}

}  // namespace treadle
