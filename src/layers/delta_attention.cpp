// Products and convolutions are traced before the formulas that use them, which can then be joined.
#include "layers/delta_attention.h"

#include <cmath>

#include "layers/basic.h"
#include "ops/columns.h"
#include "ops/pointwise.h"
#include "ops/scan.h"
#include "ops/short_convolution.h"

namespace treadle {
namespace {

Value thin_dense(const Scope& scope, Value x, int64_t out) { return dense(scope, x, out, false, Role::kThinMatrix); }

Value convolved(const Scope& scope, int64_t length, const Batch& batch, Value x) {
  const Start start = start_uniform(1 / std::sqrt(static_cast<double>(length)));
  const Value taps = scope.parameter("weight", {length, x.columns()}, Role::kThinMatrix, {start});
  return short_convolution(x, taps, batch.sequences, scope.state("history", (length - 1) * x.columns()));
}

// g = -rate * softplus(step + bias), with a rate for each head. Rates start uniform from `lowest_rate` to 16, and
// softplus(bias) log-uniform from 0.001 to 0.1, so that memories last from one token to thousands.
Value log_decay(const Scope& scope, int64_t heads, double lowest_rate, Value step) {
  const Start log_rates = start_each(
      [=](int64_t i, const Random& random) { return std::log(std::lerp(lowest_rate, 16.0, random.uniform(i))); });
  const Start biases = start_each(
      [](int64_t i, const Random& random) { return std::log(std::expm1(0.001 * std::pow(100, random.uniform(i)))); });
  const Value log_rate = scope.parameter("A_log", {1, heads}, Role::kBias, {log_rates});
  const Value minus_rate = exp(spread(log_rate, {1, step.columns()})) * -1;
  return softplus(step + scope.parameter("dt_bias", {step.columns()}, Role::kBias, {biases})) * minus_rate;
}

// q, k and v are as their convolutions leave them, g is shaped like k, and beta is [tokens, heads].
Value delta_rule(const Scope& scope, const DeltaConfig& config, const Batch& batch, Value q, Value k, Value v, Value g,
                 Value beta) {
  constexpr float kUnitEpsilon = 1e-6;
  const Value key = unit_heads(silu(k), config.key_dim, kUnitEpsilon);
  const Value written = key * beta;
  const Value erased = key * exp(g) * -1;
  const Value query =
      unit_heads(silu(q), config.key_dim, kUnitEpsilon) * (1 / std::sqrt(static_cast<float>(config.key_dim)));
  return scan(config.heads, {.q = query, .k = written, .v = silu(v), .g = g, .a = erased}, batch.sequences,
              scope.state("memory", config.heads * config.key_dim * config.value_dim));
}

}  // namespace

Value kimi_delta_attention(const Scope& scope, const DeltaConfig& config, const Batch& batch, Value x) {
  const int64_t key_width = config.heads * config.key_dim;
  const int64_t value_width = config.heads * config.value_dim;
  Value q = dense(scope / "q_proj", x, key_width, false);
  Value k = dense(scope / "k_proj", x, key_width, false);
  Value v = dense(scope / "v_proj", x, value_width, false);
  Value step = thin_dense(scope / "f_a_proj", x, config.value_dim);
  Value gate = thin_dense(scope / "g_a_proj", x, config.value_dim);
  const Value beta = sigmoid(thin_dense(scope / "b_proj", x, config.heads));
  q = convolved(scope / "q_conv1d", config.taps, batch, q);
  k = convolved(scope / "k_conv1d", config.taps, batch, k);
  v = convolved(scope / "v_conv1d", config.taps, batch, v);
  step = thin_dense(scope / "f_b_proj", step, key_width);
  gate = thin_dense(scope / "g_b_proj", gate, value_width);

  Value o = delta_rule(scope, config, batch, q, k, v, log_decay(scope, config.heads, 1, step), beta);
  o = head_norm(scope / "o_norm", {config.norm_epsilon}, o, config.value_dim);
  return dense(scope / "o_proj", o * sigmoid(gate), x.columns(), false, Role::kOutputMatrix);
}

Value gated_delta_net(const Scope& scope, const DeltaConfig& config, const Batch& batch, Value x) {
  const int64_t key_width = config.key_heads * config.key_dim;
  const int64_t value_width = config.heads * config.value_dim;
  const Value mixed = dense(scope / "in_proj_qkv", x, 2 * key_width + value_width, false);
  const Value gate = dense(scope / "in_proj_z", x, value_width, false);
  const Value step = thin_dense(scope / "in_proj_a", x, config.heads);
  const Value beta = sigmoid(thin_dense(scope / "in_proj_b", x, config.heads));
  const Value g = log_decay(scope, config.heads, 0.01, step);
  const Values qkv =
      split_heads(convolved(scope / "conv1d", config.taps, batch, mixed), {key_width, key_width, value_width});
  const Value q = repeat_heads(qkv[0], config.key_dim, config.heads / config.key_heads);
  const Value k = repeat_heads(qkv[1], config.key_dim, config.heads / config.key_heads);

  Value o = delta_rule(scope, config, batch, q, k, qkv[2], spread(g, k.type().shape), beta);
  o = head_norm(scope / "norm", {config.norm_epsilon}, o, config.value_dim);
  return dense(scope / "out_proj", o * silu(gate), x.columns(), false, Role::kOutputMatrix);
}

}  // namespace treadle
