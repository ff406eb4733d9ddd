#include "data/text_dataset.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "core/arithmetic.h"
#include "data/permutation.h"

namespace treadle {
namespace {

class RingWindows final : public TrainingWindows {
 public:
  RingWindows(Corpus corpus, int64_t seq_len, uint64_t seed, bool shuffle)
      : corpus_(std::move(corpus)), seq_len_(seq_len), random_(Random(seed).stream("windows")), shuffle_(shuffle) {
    assert(seq_len > 0);
  }

  int64_t windows_per_epoch() const override { return ceil_div(corpus_.size(), seq_len_); }

  // The corpus is a ring, so that any offset gives the same number of windows and only one of them is short.
  void append(int64_t epoch, int64_t index, TokenBatch& batch) const override {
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

 private:
  Corpus corpus_;
  int64_t seq_len_;
  Random random_;
  bool shuffle_;
};

class AdjacentWindows final : public EvaluationWindows {
 public:
  AdjacentWindows(Corpus corpus, int64_t seq_len) : corpus_(std::move(corpus)), seq_len_(seq_len) {
    assert(seq_len > 0);
  }

  int64_t size() const override { return ceil_div(corpus_.size(), seq_len_); }

  void append(int64_t index, TokenBatch& batch) const override {
    const int64_t first = index * seq_len_;
    corpus_.append(first, std::min(seq_len_, corpus_.size() - first), DocumentEnds::kIgnored, batch);
  }

 private:
  Corpus corpus_;
  int64_t seq_len_;
};

class TextDataset final : public Dataset {
 public:
  explicit TextDataset(Corpus corpus) : corpus_(std::move(corpus)) {}

  int64_t size() const override { return corpus_.size(); }
  const DataCounts& counts() const override { return corpus_.counts(); }
  uint64_t fingerprint() const override { return corpus_.fingerprint(); }

  Split split(int64_t tokens, uint64_t /*seed*/) const override {
    if (tokens <= 0 || tokens >= size()) return {text_dataset(corpus_)};
    const auto [start, end] = corpus_.split(tokens);
    return {text_dataset(start), text_dataset(end)};
  }

  std::unique_ptr<TrainingWindows> training_windows(int64_t seq_len, uint64_t seed, bool shuffle) const override {
    return std::make_unique<RingWindows>(corpus_, seq_len, seed, shuffle);
  }
  std::unique_ptr<EvaluationWindows> evaluation_windows(int64_t seq_len) const override {
    return std::make_unique<AdjacentWindows>(corpus_, seq_len);
  }

  int64_t longest_example() const override { return 0; }
  std::optional<Example> example(int64_t /*index*/) const override { return {}; }

 private:
  Corpus corpus_;
};

}  // namespace

std::shared_ptr<const Dataset> text_dataset(Corpus corpus) { return std::make_shared<TextDataset>(std::move(corpus)); }

}  // namespace treadle
