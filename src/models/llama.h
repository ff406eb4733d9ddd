// The Llama family: Llama 1 to 3, and Mistral, which adds a sliding window.
#pragma once

#include "layers/rope_frequencies.h"
#include "layers/self_attention.h"
#include "models/architecture.h"
#include "models/config_reader.h"

namespace treadle {

struct LlamaConfig {
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t hidden_width = 0;  // Of the MLP.
  int64_t layers = 0;
  int64_t context_length = 0;
  SelfAttentionConfig attention;
  RopeConfig rope;
  double norm_epsilon = 1e-5;
  bool mlp_bias = false;
  bool tied_head = false;
};

class Llama final : public Architecture {
 public:
  explicit Llama(const ConfigReader& config);

  Prediction forward(const Scope& scope, const Batch& batch) const override;

  int64_t vocab_size() const override { return config_.vocab_size; }
  int64_t context_length() const override { return config_.context_length; }
  Json config() const override;
  std::string summary() const override;

  const LlamaConfig& settings() const { return config_; }

 private:
  std::shared_ptr<const Json> json_;
  LlamaConfig config_;
  HostTensor rope_frequencies_;
};

// The config.json of a plain Llama: one with the default RoPE and head size, and no biases or window.
Json plain_llama_config(const LlamaConfig& config);

}  // namespace treadle
