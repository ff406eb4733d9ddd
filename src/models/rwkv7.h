// RWKV-7, and ARWKV-7, which is a Qwen2 decoder with RWKV-7's time mix in place of attention.
#pragma once

#include "layers/basic.h"
#include "layers/time_mix.h"
#include "models/architecture.h"

namespace treadle {

struct RwkvConfig {
  std::shared_ptr<const Json> json;
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t hidden_width = 0;
  int64_t layers = 0;
  int64_t context_length = 0;  // That it was trained on. It can run any length.
  TimeMixConfig time_mix;
  NormConfig norm;
  bool tied_head = false;
  double start_deviation = 0;  // Of the matrices that ARWKV-7 has from Qwen2.
};

class RwkvArchitecture : public Architecture {
 public:
  explicit RwkvArchitecture(RwkvConfig config) : config_(std::move(config)) {}

  int64_t vocab_size() const override { return config_.vocab_size; }
  int64_t context_length() const override { return config_.context_length; }
  Json config() const override;

  const RwkvConfig& settings() const { return config_; }

 protected:
  std::string summary_as(std::string_view name) const;

 private:
  RwkvConfig config_;
};

class Rwkv7 final : public RwkvArchitecture {
 public:
  using RwkvArchitecture::RwkvArchitecture;
  Prediction forward(const Scope& scope, const Batch& batch) const override;
  std::string summary() const override { return summary_as("rwkv7"); }
};

class Arwkv7 final : public RwkvArchitecture {
 public:
  using RwkvArchitecture::RwkvArchitecture;
  Prediction forward(const Scope& outer, const Batch& batch) const override;
  std::string summary() const override { return summary_as("arwkv7"); }
};

}  // namespace treadle
