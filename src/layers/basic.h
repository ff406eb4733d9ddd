// Operations together with their parameters, named as transformers names them.
#pragma once

#include "layers/scope.h"

namespace treadle {

// x: [tokens, in] to [tokens, out].
Value dense(const Scope& scope, Value x, int64_t out, bool bias, Role role = Role::kMatrix);

Value rms_norm(const Scope& scope, Value x, float epsilon);

// down(silu(gate x) * up x).
Value gated_mlp(const Scope& scope, Value x, int64_t hidden_width, bool bias);

}  // namespace treadle
