#include "report/axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace treadle {
namespace {

// Anything nearer to 0 is drawn as 0.
constexpr double kTiny = 1e-30;

// The smallest of 1, 2 or 5 times a power of ten that cuts `range` into at most six parts.
double tick_spacing(double range) {
  const double least = range / 6;
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::vector<double> multiples_within(double low, double high, double spacing) {
  std::vector<double> ticks;
  for (auto i = std::llround(std::ceil(low / spacing - 1e-9)); static_cast<double>(i) <= high / spacing + 1e-9; ++i) {
    ticks.push_back(static_cast<double>(i) * spacing);
  }
  return ticks;
}

std::vector<double> logarithmic_ticks(double low, double high) {
  const double decades = std::log10(high / low);
  if (decades < 0.8) return multiples_within(low, high, tick_spacing(high - low));
  std::vector<double> factors = {1};
  if (decades < 2.5) factors = {1, 2, 5};
  if (decades < 1.2) factors = {1, 1.5, 2, 3, 5, 7};
  std::vector<double> ticks;
  for (const double exponent :
       multiples_within(std::floor(std::log10(low)), std::log10(high), std::ceil(decades / 6))) {
    for (const double factor : factors) {
      const double tick = factor * std::pow(10, exponent);
      if (tick >= low && tick <= high) ticks.push_back(tick);
    }
  }
  return ticks;
}

}  // namespace

double Axis::position(double value) const {
  return logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

Axis step_axis(double last_step) {
  const double high = std::max(last_step, 1.0);
  return {0, high, false, multiples_within(0, high, std::max(tick_spacing(high), 1.0))};
}

Axis value_axis(double low, double high, bool may_be_logarithmic) {
  if (may_be_logarithmic && low > kTiny) {
    const double margin = std::max(std::pow(high / low, 0.04), 1.01);
    return {low / margin, high * margin, true, logarithmic_ticks(low / margin, high * margin)};
  }
  low = std::min(low, 0.0);
  high = std::max(high, 0.0);
  if (high - low < kTiny) high = 1;
  const double spacing = tick_spacing(high - low);
  low = std::floor(low / spacing) * spacing;
  high = std::ceil(high / spacing) * spacing;
  return {low, high, false, multiples_within(low, high, spacing)};
}

std::string tick_label(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 && size < 1e9) return fmt::format("{:.4g}M", value / 1e6);
  if (size >= 1e3 && size < 1e6) return fmt::format("{:.4g}k", value / 1e3);
  return fmt::format("{:.4g}", value);
}

}  // namespace treadle
