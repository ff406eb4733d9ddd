// Operations together with their parameters, named as transformers names them.
#pragma once

#include "core/names.h"
#include "layers/scope.h"

namespace treadle {

// x: [tokens, in] to [tokens, out]. `start` is the weight's.
Value dense(const Scope& scope, Value x, int64_t out, bool bias, Role role = Role::kMatrix, Start start = {});

struct NormConfig {
  float epsilon = 1e-5;
  bool centred = false;   // LayerNorm, which has a bias too, and not RMSNorm.
  bool plus_one = false;  // The gain is 1 + weight.
};

Value norm(const Scope& scope, const NormConfig& config, Value x);
// Of each head, with one gain for all.
Value head_norm(const Scope& scope, const NormConfig& config, Value x, int64_t head_dim);
// Each group of x with a root mean square of 1, and if `centred` a mean of 0.
Value standardised(Value x, int64_t group, float epsilon, bool centred);
// Each head of x divided by sqrt(its sum of squares + epsilon).
Value unit_heads(Value x, int64_t head_dim, float epsilon);

enum class Activation : uint8_t { kSilu, kGelu, kGeluTanh, kRelu, kSquaredRelu, kSigmoid };

template <>
struct Names<Activation> {
  static constexpr std::string_view kKind = "activation";
  static constexpr std::array<std::string_view, 6> kAll = {"silu", "gelu",  "gelu_pytorch_tanh",
                                                           "relu", "relu2", "sigmoid"};
};

Value activate(Activation activation, Value x);

// down(activation(up x)).
Value plain_mlp(const Scope& scope, Value x, int64_t hidden_width, bool bias, Activation activation);
// down(activation(gate x) * up x).
Value gated_mlp(const Scope& scope, Value x, int64_t hidden_width, bool bias,
                Activation activation = Activation::kSilu);

}  // namespace treadle
