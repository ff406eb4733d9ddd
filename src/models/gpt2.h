// GPT-2: learned positions, LayerNorm, biases throughout, and matrices that are [in, out].
#pragma once

#include "layers/self_attention.h"
#include "models/architecture.h"
#include "models/config_reader.h"

namespace treadle {

struct Gpt2Config {
  int64_t vocab_size;
  int64_t context_length;
  int64_t width;
  int64_t hidden_width;
  int64_t layers;
  SelfAttentionConfig attention;
  bool scaled_by_layer;  // The scores of layer i are divided by i + 1.
  NormConfig norm;
  Activation activation;
  bool tied_head;
  double start_deviation;
};

class Gpt2 final : public Architecture {
 public:
  explicit Gpt2(const ConfigReader& config);

  Prediction forward(const Scope& scope, const Batch& batch) const override;

  int64_t vocab_size() const override { return config_.vocab_size; }
  int64_t context_length() const override { return config_.context_length; }
  Json config() const override;
  std::string summary() const override;

  const Gpt2Config& settings() const { return config_; }

 private:
  Value affine(const Scope& scope, Value x, int64_t out, Role role) const;
  Value attend(const Scope& scope, int64_t layer, const Batch& batch, Value x) const;

  std::shared_ptr<const Json> json_;
  Gpt2Config config_;
};

}  // namespace treadle
