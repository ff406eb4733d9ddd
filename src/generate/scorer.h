// Measures how well a model predicts text. It keeps no state, and never holds the logits.
#pragma once

#include <map>

#include "core/token_batch.h"
#include "generate/binder.h"
#include "generate/budget.h"

namespace treadle {

class Scorer {
 public:
  // The backend and the architecture must outlive it.
  Scorer(Backend& backend, const Architecture& architecture, Binder binder);

  // For each token, in nats, from one pass. An ignored target gives zero.
  std::vector<float> losses(const TokenBatch& batch);

 private:
  struct Pass {
    BatchTensors batch;
    Tensor targets;
    Tensor losses;
    std::unique_ptr<Program> program;
  };

  Pass& pass_for(int64_t tokens);

  Backend& backend_;
  const Architecture& architecture_;
  Binder binder_;
  BudgetedCompiler compiler_;
  std::map<int64_t, Pass> passes_;
};

}  // namespace treadle
