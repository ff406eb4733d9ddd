// Runs a model over sequences that it remembers. Prefill, decoding and any mix of them are the same call.
#pragma once

#include <map>
#include <span>

#include "generate/binder.h"
#include "generate/budget.h"

namespace treadle {

struct SessionOptions {
  int64_t context_length = 0;  // The most tokens in one slot.
  int32_t slots = 1;           // How many sequences are remembered at once.
  int64_t chunk_tokens = 512;  // The most tokens in one pass. Longer calls take several.
  int64_t chunk_rows = slots;  // The most rows of logits in one pass.
};

// More tokens for the sequence in a slot.
struct Feed {
  std::span<const Token> tokens;
  int32_t slot = 0;
  int64_t wanted = 1;  // How many of the last tokens get logits.
};

class Session {
 public:
  // The backend and the architecture must outlive it.
  Session(Backend& backend, const Architecture& architecture, Binder binder, const SessionOptions& options);

  // Returns the wanted logits, [rows, vocabulary] in the order of `feeds`, valid until the next call. A slot may appear
  // only once. A token outside the vocabulary, or more than a slot has room for, is an error that changes nothing.
  Matrix<const float> run(std::span<const Feed> feeds);
  Matrix<const float> run(const Feed& feed) { return run(std::span(&feed, 1)); }
  void clear(int32_t slot);

  // How many more tokens fit in the slot.
  int64_t room(int32_t slot) const { return options_.context_length - lengths_[slot]; }
  // Program::operations(), summed over every pass so far.
  double operations() const { return operations_; }

 private:
  // The work of one pass.
  struct Chunk {
    std::vector<Token> tokens;
    std::vector<Sequence> sequences;
    std::vector<int32_t> rows;  // The tokens that get logits.
  };

  struct Pass {
    BatchTensors batch;
    Tensor rows;
    std::unique_ptr<Program> program;
  };

  void check(const Feed& feed) const;
  void run_chunk(const Chunk& chunk);
  // Returns whether the sequence took new pages.
  bool grow(const Sequence& sequence);
  Pass& pass_for(int64_t tokens, int64_t rows);

  Backend& backend_;
  const Architecture& architecture_;
  Binder binder_;
  SessionOptions options_;
  BudgetedCompiler compiler_;
  int64_t pages_per_slot_;
  int64_t bytes_per_page_;  // In all caches together.

  std::vector<int32_t> lengths_;     // For each slot.
  std::vector<int32_t> pages_;       // [slots, pages_per_slot_]
  std::vector<int32_t> free_pages_;  // Used before, and so preferred to the untouched ones.
  int32_t touched_pages_ = 0;
  Tensor page_table_;
  std::map<std::string, Tensor> caches_;
  std::map<std::string, Tensor> states_;

  std::map<std::pair<int64_t, int64_t>, Pass> passes_;  // By their tokens and rows.
  Tensor chunk_logits_;
  std::vector<float> logits_;
  double operations_ = 0;
};

}  // namespace treadle
