#include "data/windows.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "core/arithmetic.h"
#include "data/permutation.h"

namespace treadle {

TrainingWindows::TrainingWindows(Corpus corpus, int64_t seq_len, uint64_t seed, bool shuffle)
    : corpus_(std::move(corpus)), seq_len_(seq_len), random_(Random(seed).stream("windows")), shuffle_(shuffle) {
  assert(seq_len > 0);
}

int64_t TrainingWindows::windows_per_epoch() const { return ceil_div(corpus_.size(), seq_len_); }

// The corpus is a ring, so that any offset gives the same number of windows and only one of them is short.
void TrainingWindows::append(int64_t epoch, int64_t index, TokenBatch& batch) const {
  const int64_t windows = windows_per_epoch();
  assert(0 <= index && index < windows);
  int64_t offset = 0;
  if (shuffle_ && windows > 1) {
    const Random random = random_.stream(epoch);
    offset = static_cast<int64_t>(random.stream("offset").below(seq_len_, 0));
    index = static_cast<int64_t>(permuted(index, windows, random.stream("order")));
  }
  const int64_t size = corpus_.size();
  const int64_t count = std::min(seq_len_, size - index * seq_len_);
  const int64_t first = (offset + index * seq_len_) % size;
  const int64_t before_end = std::min(count, size - first);
  corpus_.append(first, before_end, DocumentEnds::kPredicted, batch);
  if (before_end < count) corpus_.append(0, count - before_end, DocumentEnds::kPredicted, batch);
}

EvaluationWindows::EvaluationWindows(Corpus corpus, int64_t seq_len) : corpus_(std::move(corpus)), seq_len_(seq_len) {
  assert(seq_len > 0);
}

int64_t EvaluationWindows::size() const { return ceil_div(corpus_.size(), seq_len_); }

void EvaluationWindows::append(int64_t index, TokenBatch& batch) const {
  const int64_t first = index * seq_len_;
  corpus_.append(first, std::min(seq_len_, corpus_.size() - first), DocumentEnds::kIgnored, batch);
}

int64_t target_bytes(const TokenBatch& batch, const Tokenizer& tokenizer) {
  int64_t bytes = 0;
  for (size_t at = 0; at < batch.targets.size(); ++at) {
    const Token target = batch.targets[at];
    if (target == kIgnoredTarget || tokenizer.is_special(target)) continue;
    const std::string_view piece = tokenizer.piece(target);
    const bool starts_document = batch.tokens[at] == tokenizer.bos() || batch.tokens[at] == tokenizer.eos();
    const bool has_added_space = starts_document && tokenizer.adds_leading_space() && piece.starts_with(' ');
    bytes += std::ssize(piece) - (has_added_space ? 1 : 0);
  }
  return bytes;
}

}  // namespace treadle
