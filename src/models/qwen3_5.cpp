#include "models/qwen3_5.h"

#include "ops/pointwise.h"
#include "ops/rope.h"

namespace treadle {

Prediction Qwen35::forward(const Scope& scope, const Batch& batch) const {
  const HybridConfig& config = settings();
  const Value turns = rope_turns(batch.positions, scope.graph().constant(rope_frequencies_), rope_.magnitude);
  const auto mix_tokens = [&](const Scope& layer, int64_t index, Value x) {
    return config.attends[index] ? self_attention(layer / "self_attn", attention_, batch, turns, x)
                                 : gated_delta_net(layer / "linear_attn", config.delta, batch, x);
  };
  const auto mix_features = [&](const Scope& layer, int64_t index, Value x) {
    const Scope mlp = layer / "mlp";
    if (!config.sparse[index]) return gated_mlp(mlp, x, config.hidden_width, false);
    const Value routed = experts(mlp, config.experts, batch, x);
    const Value gate = sigmoid(dense(mlp / "shared_expert_gate", x, 1, false, Role::kThinMatrix));
    return routed + gated_mlp(mlp / "shared_expert", x, config.shared_width, false) * gate;
  };
  return decode(scope, batch, mix_tokens, mix_features);
}

}  // namespace treadle
