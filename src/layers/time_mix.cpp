#include "layers/time_mix.h"

#include <algorithm>
#include <cmath>

#include "layers/basic.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/scan.h"
#include "ops/short_convolution.h"

namespace treadle {
namespace {

// The starting values are those of BlinkDL's trainer. They give the channels a spread of time scales.
class ChannelVectors {
 public:
  // Where a channel lies, from -1/2 to 1/2 across the width, and from -1 to 1 across its head with more near 0.
  struct Channel {
    double across;
    double in_head;
  };

  ChannelVectors(int64_t width, int64_t head_dim, Depth depth) : width_(width), head_dim_(head_dim), depth_(depth) {}

  // From 1 in the first layer toward 0 in the last.
  double shallowness() const { return 1 - static_cast<double>(depth_.layer) / static_cast<double>(depth_.layers); }

  Value get(const Scope& scope, std::string_view name, std::function<double(Channel)> value, float rate = 1) const {
    const Start start = start_each([*this, value = std::move(value)](int64_t i, const Random& /*random*/) {
      const double z = 2 * fraction(i % head_dim_, head_dim_) - 1;
      return value({fraction(i, width_) - 0.5, z * std::abs(z)});
    });
    return scope.parameter(name, {width_}, Role::kBias, {start, rate});
  }

  // How much of the token before each channel takes.
  Value shift(const Scope& scope, std::string_view name, double power) const {
    const auto value = [width = static_cast<double>(width_), power](int64_t i, const Random& /*random*/) {
      return 1 - std::pow(static_cast<double>(i) / width, power);
    };
    return scope.parameter(name, {width_}, Role::kBias, {start_each(value)});
  }

  Value decay_bias(const Scope& scope) const {
    const double power = 1 + std::pow(fraction(depth_.layer, depth_.layers), 0.3);
    return get(
        scope, "bias", [=](Channel c) { return -5.5 + 6 * std::pow(c.across + 0.5, power) + 2.5 * c.in_head; }, 2);
  }

 private:
  static double fraction(int64_t index, int64_t count) {
    return static_cast<double>(index) / static_cast<double>(std::max<int64_t>(count - 1, 1));
  }

  int64_t width_;
  int64_t head_dim_;
  Depth depth_;
};

Value projection(const Scope& scope, Value x, int64_t out, double gain) {
  if (gain == 0) return dense(scope, x, out, false, Role::kOutputMatrix, start_constant(0));
  return dense(scope, x, out, false, Role::kMatrix, start_orthogonal(gain));
}

Value low_rank(const Scope& scope, Value x, int64_t rank, Value (*between)(Value) = nullptr) {
  const Value narrow = dense(scope / "lora.0", x, rank, false, Role::kThinMatrix, start_constant(0));
  return dense(scope / "lora.2", between != nullptr ? between(narrow) : narrow, x.columns(), false, Role::kThinMatrix,
               start_orthogonal(0.1));
}

Value previous_tokens(const Scope& scope, const Batch& batch, Value x) {
  return token_shift(x, batch.sequences, scope.state("previous", x.columns()));
}

}  // namespace

// All the products come between three formulas, so that each formula is one pass over memory.
Value time_mix(const Scope& scope, const TimeMixConfig& config, Depth depth, const Batch& batch, Value x,
               Value& first_value) {
  using Channel = ChannelVectors::Channel;
  const int64_t width = x.columns();
  const int64_t head_dim = config.head_dim;
  const TimeMixRanks& ranks = config.ranks;
  const ChannelVectors vectors(width, head_dim, depth);

  const Value change = previous_tokens(scope, batch, x) - x;
  const auto mixed = [&](std::string_view name, double power) {
    return x + change * vectors.shift(scope, name, power * vectors.shallowness());
  };
  const Value x_r = mixed("x_r", 0.2);
  const Value x_w = mixed("x_w", 0.9);
  const Value x_k = mixed("x_k", 0.7);
  const Value x_v = mixed("x_v", 0.7);
  const Value x_a = mixed("x_a", 0.9);
  const Value x_g = ranks.gate > 0 ? mixed("x_g", 0.2) : Value{};

  const Value r = projection(scope / "r_proj", x_r, width, 1);
  const Value key = projection(scope / "k_proj", x_k, width, 0.1);
  Value v = projection(scope / "v_proj", x_v, width, 1);
  const Value gate = x_g ? low_rank(scope / "g_lora", x_g, ranks.gate, sigmoid) : Value{};
  const Value decay = low_rank(scope / "w_lora", x_w, ranks.decay, tanh);
  const Value erase = low_rank(scope / "a_lora", x_a, ranks.erase);
  if (depth.layer == 0) {
    first_value = v;
  } else {
    const Value share = low_rank(scope / "v_lora", x_v, ranks.value);
    const Value bias = vectors.get(scope / "v_lora.lora.2", "bias", [](Channel c) { return 0.73 - 0.4 * c.across; });
    v = v + (first_value - v) * sigmoid(share + bias);
  }

  const Value g = sigmoid(decay + vectors.decay_bias(scope / "w_lora.lora.2")) * -std::exp(-0.5F);
  const Value rate = sigmoid(erase + vectors.get(scope / "a_lora.lora.2", "bias",
                                                 [](Channel c) { return -0.19 + 0.3 * c.in_head + 0.4 * c.across; }));
  const Value unit =
      unit_heads(key * vectors.get(scope, "k_k", [](Channel c) { return 0.71 - 0.1 * c.across; }), head_dim, 1e-24F);
  const Value k = key * ((rate + -1) * vectors.get(scope, "k_a", [](Channel) { return 1.02; }) + 1);
  Value y = scan(width / head_dim, {.q = r, .k = k, .v = v, .g = g, .a = unit * -1, .b = unit * rate}, batch.sequences,
                 scope.state("memory", width * head_dim));

  if (config.group_norm_epsilon > 0) {
    const double gain = std::pow(static_cast<double>(depth.layer + 1) / static_cast<double>(depth.layers), 0.7);
    y = standardised(y, head_dim, config.group_norm_epsilon, true) *
        (scope / "g_norm").parameter("weight", {width}, Role::kGain, {start_constant(gain)});
    y = y + (scope / "g_norm").parameter("bias", {width}, Role::kBias);
  }
  y = y + group_sum(r * k * vectors.get(scope, "r_k", [](Channel) { return -0.04; }), head_dim) * v;
  return projection(scope / "o_proj", gate ? y * gate : y, width, 0);
}

Value channel_mix(const Scope& scope, int64_t hidden_width, Depth depth, const Batch& batch, Value x) {
  const ChannelVectors vectors(x.columns(), x.columns(), depth);
  const Value mixed =
      x + (previous_tokens(scope, batch, x) - x) * vectors.shift(scope, "x_k", std::pow(vectors.shallowness(), 4));
  const Value hidden = activate(Activation::kSquaredRelu, projection(scope / "key", mixed, hidden_width, 1));
  return projection(scope / "value", hidden, x.columns(), 0);
}

}  // namespace treadle
