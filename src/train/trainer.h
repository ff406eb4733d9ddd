// A training step is two programs: one runs a pass forward and backward and adds to the gradients, and one updates.
#pragma once

#include <optional>
#include <span>

#include "core/token_batch.h"
#include "passes/gradients.h"
#include "train/balancer.h"
#include "train/optimizer.h"

namespace treadle {

struct TrainerOptions {
  int64_t pass_tokens = 0;  // The most in one pass.
  OptimizerOptions optimizer;
  std::optional<Recompute> recompute;  // None for the fastest that fits.
  Weights frozen;                      // An adapter's base.
};

struct StepResult {
  double loss = 0;  // The mean over all targets of all passes, before the update.
  double gradient_norm = 0;
  int64_t tokens = 0;
  double operations = 0;  // In the passes' products and attention.
  std::optional<ExpertLoad> experts;
};

// Of one device.
struct MemoryNeed {
  const Backend* device;
  int64_t available;    // Before training took any.
  int64_t lasting = 0;  // Weights, gradients and moments.
  int64_t passing = 0;  // A pass, with any frozen weights, or the update, whichever takes more.
  int64_t saving = 0;   // The host's copy of one tensor.

  int64_t needed() const { return lasting + passing + saving; }
};

class Trainer {
 public:
  // Throws if a device has too little memory, before any of it is used. The weights start at zero.
  Trainer(Backend& backend, const Architecture& architecture, const TrainerOptions& options);

  // Every target weighs the same, however the sequences are spread over `passes`. `number` counts from 1.
  StepResult step(std::span<const TokenBatch> passes, int64_t number, double learning_rate);

  Parameters& parameters() { return parameters_; }
  Recompute recompute() const { return recompute_; }
  // All that changes from step to step, by name.
  std::map<std::string, Tensor> state() const;
  // What training and saving will take: on each device, and on all together.
  const std::vector<MemoryNeed>& memory() const { return memory_; }
  int64_t memory_bytes() const;

 private:
  void compile_pass(const Architecture& architecture, Recompute recompute);

  Backend* backend_;
  bool has_frozen_base_;
  std::vector<MemoryNeed> memory_;
  Parameters parameters_;
  Optimizer optimizer_;
  Balancer balancer_;
  BatchTensors batch_;
  Tensor targets_;
  Tensor loss_weights_;
  Tensor losses_;
  Recompute recompute_ = Recompute::kCheap;
  std::unique_ptr<Program> pass_;
};

}  // namespace treadle
