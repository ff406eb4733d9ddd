// The speed of whole training steps.
#pragma once

#include "cli/bench_results.h"
#include "cli/command.h"
#include "models/model.h"
#include "train/trainer.h"

namespace treadle {

class TrainingBench {
 public:
  void declare(Flags& flags);
  // A model with no weights gets fresh ones.
  // Comes before run().
  Backend& place(Invocation& invocation, const Model& model) const;
  void run(Invocation& invocation, const Model& model, const DeviceLimits& limits, Results& results) const;

 private:
  TrainerOptions trainer_options() const;

  int64_t batch_size_ = 4;
  int64_t seq_len_ = 256;
  int64_t steps_ = 5;
  std::optional<OptimizerKind> optimizer_;
  std::optional<Recompute> recompute_;
};

}  // namespace treadle
