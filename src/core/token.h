#pragma once

#include <cstdint>

namespace treadle {

using Token = int32_t;

// A target that contributes neither loss nor gradient.
inline constexpr Token kIgnoredTarget = -1;

}  // namespace treadle
