// The smallest thing that learns text: the embeddings of the last few tokens, joined, through dense layers.
#pragma once

#include "layers/basic.h"
#include "models/architecture.h"
#include "models/config_reader.h"

namespace treadle {

class WindowMlp final : public Architecture {
 public:
  static constexpr std::string_view kModelType = "treadle_mlp";

  explicit WindowMlp(const ConfigReader& config);

  Prediction forward(const Scope& scope, const Batch& batch) const override;

  int64_t vocab_size() const override { return vocab_size_; }
  int64_t context_length() const override { return context_length_; }
  Json config() const override;
  std::string summary() const override;

 private:
  std::shared_ptr<const Json> json_;
  int64_t vocab_size_;
  int64_t context_length_;
  int64_t window_;
  int64_t embedding_width_;
  std::vector<int64_t> hidden_widths_;
  Activation activation_;
  Loss loss_;
  bool frozen_embeddings_;
};

Json window_mlp_for_size(const SizeRequest& request);

}  // namespace treadle
