// Measures how well a model predicts text. It never holds the logits.
#pragma once

#include <map>

#include "core/token_batch.h"
#include "generate/binder.h"
#include "generate/budget.h"
#include "generate/state_store.h"

namespace treadle {

class Scorer {
 public:
  // The backend and the architecture must outlive it.
  Scorer(Backend& backend, const Architecture& architecture, Binder binder);

  // For each token, in nats. An ignored target gives zero. A batch is one pass, but an endless model's is cut up if it
  // is large, so that its memory does not grow with the length of a sequence.
  std::vector<float> losses(const TokenBatch& batch);

 private:
  struct Pass {
    BatchTensors batch;
    Tensor targets;
    Tensor losses;
    std::unique_ptr<Program> program;
  };

  // Appends the losses of the next tokens of `batch`, which form `sequences`. `in_pieces` keeps their state.
  void score(const TokenBatch& batch, std::span<const Sequence> sequences, bool in_pieces, std::vector<float>& losses);
  Pass& pass_for(int64_t tokens, bool in_pieces);

  Backend& backend_;
  const Architecture& architecture_;
  Binder binder_;
  BudgetedCompiler compiler_;
  Outline outline_;
  std::optional<StateStore> store_;  // For a sequence that is scored in pieces.
  std::map<std::pair<int64_t, bool>, Pass> passes_;
};

}  // namespace treadle
