// The speed of whole training steps.
#pragma once

#include "cli/bench_results.h"
#include "cli/command.h"
#include "models/model.h"
#include "train/finetuning.h"

namespace treadle {

class TrainingBench {
 public:
  void declare(Flags& flags);
  bool freezes_weights() const { return tuning_.method.value_or(Method::kFull) != Method::kFull; }
  // Comes before run(). Weights that are trained start fresh if the model has none.
  Backend& place(Invocation& invocation, const Model& model);
  void run(Invocation& invocation, const DeviceLimits& limits, Results& results) const;

 private:
  int64_t batch_size_ = 4;
  int64_t seq_len_ = 256;
  int64_t steps_ = 5;
  std::optional<OptimizerKind> optimizer_;
  std::optional<Recompute> recompute_;
  TuningRequest tuning_{.method = Method::kFull};
  std::shared_ptr<const TuningStart> start_;
  TrainerOptions options_;
};

}  // namespace treadle
