// GPT-2: learned positions, LayerNorm, biases throughout, and matrices that are [in, out].
#pragma once

#include "layers/self_attention.h"
#include "models/architecture.h"
#include "models/config_reader.h"

namespace treadle {

class Gpt2 final : public Architecture {
 public:
  explicit Gpt2(const ConfigReader& config);

  Prediction forward(const Scope& scope, const Batch& batch) const override;

  int64_t vocab_size() const override { return vocab_size_; }
  int64_t context_length() const override { return positions_; }
  Json config() const override;
  std::string summary() const override;

 private:
  Value affine(const Scope& scope, Value x, int64_t out, Role role) const;
  Value attend(const Scope& scope, int64_t layer, const Batch& batch, Value x) const;

  std::shared_ptr<const Json> json_;
  int64_t vocab_size_;
  int64_t positions_;
  int64_t width_;
  int64_t hidden_width_;
  int64_t layers_;
  SelfAttentionConfig attention_;
  bool scaled_by_layer_;  // The scores of layer i are divided by i + 1.
  NormConfig norm_;
  Activation activation_;
  bool tied_head_;
  double start_deviation_;
};

}  // namespace treadle
