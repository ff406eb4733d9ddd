#include "layers/basic.h"

#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"

namespace treadle {

Value dense(const Scope& scope, Value x, int64_t out, bool bias, Role role) {
  const Value y = linear(x, scope.parameter("weight", {out, x.columns()}, role));
  return bias ? y + scope.parameter("bias", {out}, Role::kBias) : y;
}

Value rms_norm(const Scope& scope, Value x, float epsilon) {
  return rms_norm(x, scope.parameter("weight", {x.columns()}, Role::kGain), epsilon);
}

Value gated_mlp(const Scope& scope, Value x, int64_t hidden_width, bool bias) {
  const Value gate = dense(scope / "gate_proj", x, hidden_width, bias);
  const Value up = dense(scope / "up_proj", x, hidden_width, bias);
  return dense(scope / "down_proj", silu(gate) * up, x.columns(), bias, Role::kOutputMatrix);
}

}  // namespace treadle
