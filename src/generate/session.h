// Runs a model over sequences that it remembers. Prefill, decoding and any mix of them are the same call.
#pragma once

#include <map>
#include <span>

#include "generate/binder.h"
#include "generate/budget.h"
#include "generate/chooser.h"
#include "generate/state_store.h"

namespace treadle {

struct SessionOptions {
  int64_t context_length = 0;  // The most tokens in one slot. It costs nothing in a model with no cache.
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

  // Like run(), but returns a token for each wanted row, by its own choice. Logits on a GPU stay there.
  std::vector<Token> choose(std::span<const Feed> feeds, std::span<const Choice> choices);
  // The token that choose() would have given, from logits that were saved.
  Token choose_from(std::span<const float> logits, Choice choice);
  // The last row that any call wanted or was given.
  std::vector<float> last_logits() const { return backend_.read(last_row_); }

  // These three replace what a slot held. A fork shares the full pages, and copies the rest.
  void clear(int32_t slot) { store_.clear(slot); }
  void fork(int32_t from, int32_t to) { store_.fork(from, to); }
  // From any session of the same model, at any precision. Other shapes, or more tokens than fit, are an error that
  // changes nothing.
  void restore(int32_t slot, const Snapshot& snapshot);
  Snapshot snapshot(int32_t slot) const { return store_.snapshot(slot); }
  // A snapshot without the caches, to which rewind() can cut the same sequence back. Unless the model is recurrent, a
  // length alone will do.
  Snapshot checkpoint(int32_t slot) const { return store_.checkpoint(slot); }
  void rewind(int32_t slot, const Snapshot& checkpoint) { store_.rewind(slot, checkpoint); }
  bool is_recurrent() const { return store_.is_recurrent(); }

  const SessionOptions& options() const { return options_; }
  int64_t length(int32_t slot) const { return store_.length(slot); }
  // How many more tokens fit in the slot.
  int64_t room(int32_t slot) const { return options_.context_length - length(slot); }
  // In the pages of all slots. A shared one counts once.
  int64_t cached_bytes() const { return store_.cached_bytes(); }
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

  void require_room(int64_t tokens) const;
  void check(const Feed& feed) const;
  // After each pass, `on_logits` learns how many rows of chunk_logits_ it filled.
  void run_chunks(std::span<const Feed> feeds, const std::function<void(int64_t rows)>& on_logits);
  void run_chunk(const Chunk& chunk);
  Pass& pass_for(int64_t tokens, int64_t rows);

  Backend& backend_;
  const Architecture& architecture_;
  Binder binder_;
  SessionOptions options_;
  BudgetedCompiler compiler_;
  StateStore store_;

  std::map<std::pair<int64_t, int64_t>, Pass> passes_;  // By their tokens and rows.
  Tensor chunk_logits_;
  Tensor last_row_;  // Of chunk_logits_.
  Chooser chooser_;
  std::vector<float> logits_;
  double operations_ = 0;
};

}  // namespace treadle
