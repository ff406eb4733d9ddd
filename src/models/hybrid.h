// What Kimi Linear and Qwen3.5 share: pre-norm residual layers, of which some attend and the rest use the delta rule.
#pragma once

#include "layers/basic.h"
#include "layers/delta_attention.h"
#include "layers/experts.h"
#include "models/architecture.h"
#include "models/config_reader.h"

namespace treadle {

struct HybridConfig {
  std::shared_ptr<const Json> json;  // With what transformers needs to read it the same way.
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t context_length = 0;
  NormConfig norm;
  bool tied_head = false;
  double start_deviation = 0;
  std::vector<bool> attends;  // For each layer.
  std::vector<bool> sparse;
  DeltaConfig delta;
  int64_t hidden_width = 0;  // Of a dense MLP.
  ExpertsConfig experts;
  int64_t shared_width = 0;  // Of the expert that every token runs. Zero for none.
};

class Hybrid : public Architecture {
 public:
  int64_t vocab_size() const final { return config_.vocab_size; }
  int64_t context_length() const final { return config_.context_length; }
  Json config() const final;
  std::string summary() const final;

  const HybridConfig& settings() const { return config_; }

 protected:
  // Takes the layer's scope and index and the normalised stream, and gives what is added to the stream.
  using Block = std::function<Value(const Scope& layer, int64_t index, Value x)>;

  explicit Hybrid(HybridConfig config) : config_(std::move(config)) {}

  Prediction decode(const Scope& outer, const Batch& batch, const Block& mix_tokens, const Block& mix_features) const;

 private:
  HybridConfig config_;
};

}  // namespace treadle
