#include "models/kimi_linear.h"

#include "ops/pointwise.h"

namespace treadle {

Prediction KimiLinear::forward(const Scope& scope, const Batch& batch) const {
  const HybridConfig& config = settings();
  const auto mix_tokens = [&](const Scope& layer, int64_t index, Value x) {
    return config.attends[index] ? latent_attention(layer / "self_attn", attention_, batch, x)
                                 : kimi_delta_attention(layer / "self_attn", config.delta, batch, x);
  };
  const auto mix_features = [&](const Scope& layer, int64_t index, Value x) {
    if (!config.sparse[index]) return gated_mlp(layer / "mlp", x, config.hidden_width, false);
    const Scope block = layer / "block_sparse_moe";
    const Value routed = experts(block, config.experts, batch, x);
    return config.shared_width > 0 ? routed + gated_mlp(block / "shared_experts", x, config.shared_width, false)
                                   : routed;
  };
  return decode(scope, batch, mix_tokens, mix_features);
}

}  // namespace treadle
