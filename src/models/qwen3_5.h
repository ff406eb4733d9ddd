// The text part of Qwen3.5: layers of Gated DeltaNet and of gated attention, with dense MLPs or with experts.
#pragma once

#include "layers/rope_frequencies.h"
#include "layers/self_attention.h"
#include "models/hybrid.h"

namespace treadle {

class Qwen35 final : public Hybrid {
 public:
  // `config` is the text part's own, or holds that as text_config.
  explicit Qwen35(const ConfigReader& config);

  Prediction forward(const Scope& scope, const Batch& batch) const override;

  const SelfAttentionConfig& attention() const { return attention_; }
  const RopeConfig& rope() const { return rope_; }
  // How many of a head's pairs turn.
  int64_t rope_pairs() const { return rope_frequencies_.type.size(); }

 private:
  SelfAttentionConfig attention_;
  HostTensor rope_frequencies_;
  RopeConfig rope_;
};

}  // namespace treadle
