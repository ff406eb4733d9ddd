#include "data/example_dataset.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/error.h"
#include "data/packing.h"
#include "data/permutation.h"

namespace treadle {
namespace {

using Entries = std::vector<ExampleSet::Entry>;

std::vector<int32_t> lengths_of(const Entries& entries) {
  return entries | std::views::transform(&ExampleSet::Entry::inputs) | std::ranges::to<std::vector>();
}

// In the files' order.
class OrderedExampleWindows final : public TrainingWindows, public EvaluationWindows {
 public:
  OrderedExampleWindows(std::shared_ptr<const ExampleSet> set, Entries entries, int64_t seq_len)
      : set_(std::move(set)), entries_(std::move(entries)), packing_(pack_in_order(lengths_of(entries_), seq_len)) {}

  int64_t size() const override { return std::ssize(packing_); }
  int64_t windows_per_epoch() const override { return size(); }

  void append(int64_t index, TokenBatch& batch) const override {
    for (const int64_t example : packing_[index]) set_->append(entries_[example], batch);
  }
  void append(int64_t /*epoch*/, int64_t index, TokenBatch& batch) const override { append(index, batch); }

 private:
  std::shared_ptr<const ExampleSet> set_;
  Entries entries_;
  Packing packing_;
};

// The lengths are packed once, so every epoch has the same number of windows. An epoch has its own order of them, and
// its own choice among the examples of each length.
class ShuffledExampleWindows final : public TrainingWindows {
 public:
  ShuffledExampleWindows(std::shared_ptr<const ExampleSet> set, Entries entries, int64_t seq_len, uint64_t seed)
      : set_(std::move(set)), entries_(std::move(entries)), random_(Random(seed).stream("windows")) {
    std::ranges::stable_sort(entries_, std::greater(), &ExampleSet::Entry::inputs);
    packing_ = pack_best_fit(lengths_of(entries_), seq_len);
  }

  int64_t windows_per_epoch() const override { return std::ssize(packing_); }

  void append(int64_t epoch, int64_t index, TokenBatch& batch) const override {
    const Random random = random_.stream(epoch);
    for (const int64_t slot : packing_[permuted(index, packing_.size(), random.stream("order"))]) {
      const int32_t length = entries_[slot].inputs;
      const std::span peers = std::ranges::equal_range(entries_, length, std::greater(), &ExampleSet::Entry::inputs);
      set_->append(peers[permuted(&entries_[slot] - peers.data(), peers.size(), random.stream(length))], batch);
    }
  }

 private:
  std::shared_ptr<const ExampleSet> set_;
  Entries entries_;  // The longest first.
  Packing packing_;
  Random random_;
};

class ExampleDataset final : public Dataset {
 public:
  ExampleDataset(std::shared_ptr<const ExampleSet> set, Entries entries)
      : set_(std::move(set)), entries_(std::move(entries)) {
    for (const ExampleSet::Entry& entry : entries_) {
      size_ += entry.inputs;
      longest_ = std::max<int64_t>(longest_, entry.inputs + 1);
    }
  }

  int64_t size() const override { return size_; }
  const DataCounts& counts() const override { return set_->counts; }
  uint64_t fingerprint() const override { return set_->fingerprint; }

  Split split(int64_t tokens, uint64_t seed) const override {
    const std::vector<bool> held = pick_records(std::min(tokens, size_ - 1), Random(seed).stream("held out"));
    Entries training;
    Entries held_out;
    for (const ExampleSet::Entry& entry : entries_) (held[entry.record] ? held_out : training).push_back(entry);
    return {std::make_shared<ExampleDataset>(set_, std::move(training)),
            held_out.empty() ? nullptr : std::make_shared<ExampleDataset>(set_, std::move(held_out))};
  }

  std::unique_ptr<TrainingWindows> training_windows(int64_t seq_len, uint64_t seed, bool shuffle) const override {
    require(longest_ - 1 <= seq_len, "an example has {} tokens, which --seq-len {} cannot hold", longest_, seq_len);
    if (shuffle) return std::make_unique<ShuffledExampleWindows>(set_, entries_, seq_len, seed);
    return std::make_unique<OrderedExampleWindows>(set_, entries_, seq_len);
  }
  std::unique_ptr<EvaluationWindows> evaluation_windows(int64_t seq_len) const override {
    return std::make_unique<OrderedExampleWindows>(set_, entries_, seq_len);
  }

  int64_t longest_example() const override { return longest_; }
  std::optional<Example> example(int64_t index) const override {
    if (index < 0 || index >= std::ssize(entries_)) return {};
    return set_->read(entries_[index]);
  }

 private:
  // Takes records in a random order while they fit. Going on to fill the last of the room would favour short ones.
  std::vector<bool> pick_records(int64_t room, Random random) const {
    std::vector<int64_t> sizes(counts().examples);
    for (const ExampleSet::Entry& entry : entries_) sizes[entry.record] += entry.inputs;
    std::vector<bool> picked(sizes.size());
    int64_t left = room;
    for (size_t turn = 0; turn < sizes.size(); ++turn) {
      const uint64_t record = permuted(turn, sizes.size(), random);
      if (sizes[record] > room) continue;
      left -= sizes[record];
      if (left < 0) break;
      picked[record] = true;
    }
    return picked;
  }

  std::shared_ptr<const ExampleSet> set_;
  Entries entries_;
  int64_t size_ = 0;
  int64_t longest_ = 0;
};

}  // namespace

std::shared_ptr<const Dataset> example_dataset(ExampleSet examples) {
  const auto set = std::make_shared<const ExampleSet>(std::move(examples));
  return std::make_shared<ExampleDataset>(set, set->entries);
}

}  // namespace treadle
