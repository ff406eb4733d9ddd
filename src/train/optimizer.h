// The update program: clips the gradients, moves the weights and clears the gradients, each where it lives.
#pragma once

#include "train/parameters.h"

namespace treadle {

enum class OptimizerKind : uint8_t { kAdamW, kMuon, kSgd };

template <>
struct Names<OptimizerKind> {
  static constexpr std::string_view kKind = "optimizer";
  static constexpr std::array<std::string_view, 3> kAll = {"adamw", "muon", "sgd"};
};

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::kMuon;
  double momentum = 0.9;  // Of Muon and SGD.
  double beta1 = 0.9;     // Of AdamW, as the next.
  double beta2 = 0.95;
  double weight_decay = 0.1;  // Times the learning rate. Gains, biases and thin matrices have none.
  double clip = 1;            // The largest norm of all the gradients together; zero for no limit.
};

// What the optimizer keeps for a parameter, with names such as "mean.<parameter>".
std::vector<Parameter> moments_of(const Parameter& parameter, OptimizerKind kind);

class Optimizer {
 public:
  Optimizer(Backend& backend, const Parameters& parameters, const OptimizerOptions& options);

  // `step` counts from 1. Returns the gradients' norm before clipping.
  double update(int64_t step, double learning_rate);

  // The moments.
  const FlatTensors& state() const { return state_; }
  int64_t working_bytes_on(const Backend& device) const;

 private:
  Backend* backend_;
  OptimizerOptions options_;
  FlatTensors state_;
  Tensor settings_;  // What changes from step to step.
  Tensor norm_;
  std::vector<std::unique_ptr<Program>> programs_;  // Run in order.
};

}  // namespace treadle
