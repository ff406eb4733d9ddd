// Kimi Linear: layers of Kimi Delta Attention and of latent attention, each with a dense MLP or with experts.
#pragma once

#include "layers/latent_attention.h"
#include "models/hybrid.h"

namespace treadle {

class KimiLinear final : public Hybrid {
 public:
  explicit KimiLinear(const ConfigReader& config);

  Prediction forward(const Scope& scope, const Batch& batch) const override;

  const LatentAttentionConfig& attention() const { return attention_; }

 private:
  LatentAttentionConfig attention_;
};

}  // namespace treadle
