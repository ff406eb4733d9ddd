// Counter-based random numbers: a value depends only on a seed and an index, so any thread can compute any of them
// and resuming needs no generator state.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace treadle {

class Random {
 public:
  explicit constexpr Random(uint64_t seed) : key_(mix(seed + kGoldenRatio)) {}

  // An independent stream for each label.
  constexpr Random stream(uint64_t label) const { return Random(bits(label)); }
  constexpr Random stream(std::string_view label) const {
    Random result = *this;
    for (const char letter : label) result = result.stream(static_cast<unsigned char>(letter));
    return result;
  }

  constexpr uint64_t bits(uint64_t index) const { return mix(key_ + (index + 1) * kGoldenRatio); }

  // In [0, 1).
  constexpr double uniform(uint64_t index) const { return static_cast<double>(bits(index) >> 11) * 0x1p-53; }

  // In [0, bound). The bias is below bound / 2^64.
  constexpr uint64_t below(uint64_t bound, uint64_t index) const { return bits(index) % bound; }

  // Mean 0 and variance 1, by the Box-Muller transform.
  float normal(uint64_t index) const {
    const uint64_t both = bits(index);
    const float radius = static_cast<float>((both >> 40) + 1) * 0x1p-24F;
    const float turn = static_cast<float>(both & 0xFFFFFF) * 0x1p-24F;
    return std::sqrt(-2 * std::log(radius)) * std::cos(2 * std::numbers::pi_v<float> * turn);
  }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

  // SplitMix64's output function.
  static constexpr uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  uint64_t key_;
};

}  // namespace treadle
