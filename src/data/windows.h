// A corpus cut into windows of at most `seq_len` inputs. A window depends only on its number, so a counter is all
// that resuming needs.
#pragma once

#include "core/random.h"
#include "data/corpus.h"

namespace treadle {

// Each epoch has every target exactly once. Shuffling gives each epoch its own order and its own window borders.
class TrainingWindows {
 public:
  TrainingWindows(Corpus corpus, int64_t seq_len, uint64_t seed, bool shuffle);

  int64_t windows_per_epoch() const;
  // 0 <= index < windows_per_epoch().
  void append(int64_t epoch, int64_t index, TokenBatch& batch) const;

 private:
  Corpus corpus_;
  int64_t seq_len_;
  Random random_;
  bool shuffle_;
};

// In order, with each of the text's own tokens a target exactly once. The EOS after a document is kIgnoredTarget.
class EvaluationWindows {
 public:
  EvaluationWindows(Corpus corpus, int64_t seq_len);

  int64_t size() const;
  // 0 <= index < size().
  void append(int64_t index, TokenBatch& batch) const;

 private:
  Corpus corpus_;
  int64_t seq_len_;
};

// The bytes of text that the targets stand for, which is what bits per byte divides by.
int64_t target_bytes(const TokenBatch& batch, const Tokenizer& tokenizer);

}  // namespace treadle
