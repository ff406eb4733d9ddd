#include "layers/basic.h"

#include <numbers>
#include <utility>

#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"

namespace treadle {

Value dense(const Scope& scope, Value x, int64_t out, bool bias, Role role, Start start) {
  const Value y = linear(x, scope.parameter("weight", {out, x.columns()}, role, {std::move(start)}));
  return bias ? y + scope.parameter("bias", {out}, Role::kBias) : y;
}

Value standardised(Value x, int64_t group, float epsilon, bool centred) {
  const auto mean = [&](Value y) { return group_sum(y, group) * (1 / static_cast<float>(group)); };
  if (centred) x = x - mean(x);
  return x * inverse_sqrt(mean(x * x) + epsilon);
}

Value unit_heads(Value x, int64_t head_dim, float epsilon) {
  return x * inverse_sqrt(group_sum(x * x, head_dim) + epsilon);
}

Value head_norm(const Scope& scope, const NormConfig& config, Value x, int64_t head_dim) {
  const Value gain = config.plus_one ? scope.parameter("weight", {head_dim}, Role::kBias) + 1
                                     : scope.parameter("weight", {head_dim}, Role::kGain);
  if (!config.centred && head_dim == x.columns()) return rms_norm(x, gain, config.epsilon);
  const Value y = standardised(x, head_dim, config.epsilon, config.centred) * gain;
  return config.centred ? y + scope.parameter("bias", {head_dim}, Role::kBias) : y;
}

Value norm(const Scope& scope, const NormConfig& config, Value x) { return head_norm(scope, config, x, x.columns()); }

Value activate(Activation activation, Value x) {
  switch (activation) {
    case Activation::kSilu:
      return silu(x);
    case Activation::kGelu:
      return x * pointwise(Opcode::kNormalCdf, x);
    case Activation::kGeluTanh: {  // (1 + tanh y) / 2 is sigmoid(2 y).
      constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      return x * sigmoid(x * (x * x * (0.044715F * kSlope) + kSlope));
    }
    case Activation::kRelu:
      return maximum(x, 0);
    case Activation::kSquaredRelu:
      return x * maximum(x, 0);
    case Activation::kSigmoid:
      break;
  }
  return sigmoid(x);
}

Value plain_mlp(const Scope& scope, Value x, int64_t hidden_width, bool bias, Activation activation) {
  const Value up = dense(scope / "up_proj", x, hidden_width, bias);
  return dense(scope / "down_proj", activate(activation, up), x.columns(), bias, Role::kOutputMatrix);
}

Value gated_mlp(const Scope& scope, Value x, int64_t hidden_width, bool bias, Activation activation) {
  const Value gate = dense(scope / "gate_proj", x, hidden_width, bias);
  const Value up = dense(scope / "up_proj", x, hidden_width, bias);
  return dense(scope / "down_proj", activate(activation, gate) * up, x.columns(), bias, Role::kOutputMatrix);
}

}  // namespace treadle
