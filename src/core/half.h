// IEEE 754 half precision, without branches or subnormal arithmetic, so that loops over it vectorise.
#pragma once

#include <bit>
#include <cstdint>

namespace treadle {

inline constexpr float kLargestHalf = 65504;

inline float half_to_float(uint16_t half) {
  constexpr int32_t kRebias = (127 - 15) << 23;
  const int32_t magnitude = half & 0x7FFF;
  const int32_t normal = (magnitude << 13) + kRebias + (magnitude >= 0x7C00 ? kRebias : 0);
  const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const int32_t is_subnormal = -static_cast<int32_t>(magnitude < 0x400);
  return std::bit_cast<float>((half & 0x8000) << 16 | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

}  // namespace treadle
