#include "layers/rope_frequencies.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace treadle {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

struct Pair {
  int64_t index;
  int64_t head_dim;
  double base;

  // In float32, as the models were trained: the last bit shows at distant positions.
  float frequency() const {
    return 1 / std::pow(static_cast<float>(base), static_cast<float>(2 * index) / static_cast<float>(head_dim));
  }
};

// How much of the slowing a pair gets, from 0 to 1 once clamped.
double slowed_share(const LinearScaling& /*scaling*/, const Pair& /*pair*/) { return 1; }

double slowed_share(const Llama3Scaling& scaling, const Pair& pair) {
  const double turns = scaling.original_context * pair.frequency() / kTurn;
  return (scaling.high_turns - turns) / (scaling.high_turns - scaling.low_turns);
}

double slowed_share(const YarnScaling& scaling, const Pair& pair) {
  const auto index_with = [&](double turns) {
    return pair.head_dim * std::log(scaling.original_context / (turns * kTurn)) / (2 * std::log(pair.base));
  };
  const double fast = index_with(scaling.high_turns);
  const double slow = index_with(scaling.low_turns);
  const double first = std::max(scaling.whole_pairs ? std::floor(fast) : fast, 0.0);
  const double last = std::min(scaling.whole_pairs ? std::ceil(slow) : slow, pair.head_dim - 1.0);
  return (pair.index - first) / (last == first ? 0.001 : last - first);
}

template <class Scaling>
double speed(const Scaling& scaling, const Pair& pair) {
  return std::lerp(1.0, 1 / scaling.factor, std::clamp(slowed_share(scaling, pair), 0.0, 1.0));
}

double speed(const ListedScaling& scaling, const Pair& pair) {
  require(std::ssize(scaling.factors) == pair.head_dim / 2, "RoPE's short_factor has {} entries for {} frequencies",
          scaling.factors.size(), pair.head_dim / 2);
  return 1 / scaling.factors[pair.index];
}

}  // namespace

HostTensor rope_frequencies(const RopeConfig& config, int64_t head_dim) {
  std::vector<float> frequencies(head_dim / 2);
  for (int64_t index = 0; index < head_dim / 2; ++index) {
    const Pair pair{index, head_dim, config.base};
    const auto scaled = [&](const auto& scaling) { return pair.frequency() * speed(scaling, pair); };
    frequencies[index] = std::visit(scaled, config.scaling);
  }
  return HostTensor::from_floats({head_dim / 2}, std::move(frequencies));
}

}  // namespace treadle
