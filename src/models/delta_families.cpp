#include <array>

#include "models/family.h"
#include "models/hybrid_sizes.h"
#include "models/kimi_linear.h"
#include "models/qwen3_5.h"

namespace treadle {

std::span<const Family> delta_families() {
  static constexpr std::array kFamilies = {
      Family{"kimi_linear", make_from_config<KimiLinear>, "kda", kimi_linear_for_size},
      Family{"qwen3_5_text", make_from_config<Qwen35>, "qwen3_5", qwen35_for_size},
      Family{"qwen3_5", make_from_config<Qwen35>},
      Family{"qwen3_5_moe_text", make_from_config<Qwen35>},
      Family{"qwen3_5_moe", make_from_config<Qwen35>},
  };
  return kFamilies;
}

}  // namespace treadle
