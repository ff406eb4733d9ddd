#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace treadle {
namespace {

constexpr double kWarmupShare = 0.02;
constexpr double kDecayShare = 0.6;

double decayed(Decay decay, double share) {
  switch (decay) {
    case Decay::kWsd:
      return std::min(1.0, (1 - share) / kDecayShare);
    case Decay::kLinear:
      return 1 - share;
    case Decay::kCosine:
      return (1 + std::cos(std::numbers::pi * share)) / 2;
    case Decay::kConstant:
      break;
  }
  return 1;
}

}  // namespace

double Schedule::rate(int64_t number, double from, double to) const {
  const double warmed = warmup_steps
                            ? static_cast<double>(number) / static_cast<double>(std::max<int64_t>(*warmup_steps, 1))
                            : to / kWarmupShare;
  return peak * std::min(1.0, warmed) * std::lerp(floor, 1.0, decayed(decay, std::min(from, 1.0)));
}

}  // namespace treadle
