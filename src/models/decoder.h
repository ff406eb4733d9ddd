// The transformer with rotary positions that Llama, Mistral, Qwen and Gemma all are.
#pragma once

#include "models/architecture.h"
#include "models/decoder_config.h"

namespace treadle {

class Decoder : public Architecture {
 public:
  explicit Decoder(const ConfigReader& config);

  Prediction forward(const Scope& outer, const Batch& batch) const override;

  int64_t vocab_size() const override { return config_.vocab_size; }
  int64_t context_length() const override { return config_.context_length; }
  Json config() const override;
  std::string summary() const override;

  const DecoderConfig& settings() const { return config_; }

 private:
  std::shared_ptr<const Json> json_;
  DecoderConfig config_;
  HostTensor rope_frequencies_;
};

// Such as "llama, 4 layers of width 128, 4 heads".
std::string transformer_summary(std::string_view type, int64_t layers, int64_t width,
                                const SelfAttentionConfig& attention);

}  // namespace treadle
