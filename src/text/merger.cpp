#include "text/merger.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>

#include "core/error.h"

namespace treadle {

// Most searches fail, and those are short only in a sparse table.
MergeTable::MergeTable(std::span<const Merge> merges)
    : slots_(std::bit_ceil(3 * merges.size() + 1), Merge{.result = kNoToken}) {
  for (const Merge& merge : merges) slots_[slot_of(merge.left, merge.right)] = merge;
}

size_t MergeTable::slot_of(Token left, Token right) const {
  const size_t mask = slots_.size() - 1;
  for (size_t slot = pair_key(left, right) * 0x9E3779B97F4A7C15 >> 32;; ++slot) {
    const Merge& merge = slots_[slot & mask];
    if (merge.result == kNoToken || (merge.left == left && merge.right == right)) return slot & mask;
  }
}

size_t Merger::merge(const MergeTable& table, std::span<Token> word) {
  require(word.size() <= std::numeric_limits<int32_t>::max(), "a word of {} letters is too long to tokenize",
          word.size());
  const auto size = static_cast<int32_t>(word.size());
  const auto merge_at = [&](int32_t position) -> const Merge* {
    if (position < 0 || word[position] == kNoToken || links_[position].next == size) return nullptr;
    return table.find(word[position], word[links_[position].next]);
  };
  const auto offer = [&](int32_t position) {
    if (const Merge* merge = merge_at(position)) {
      candidates_.push_back(pair_key(merge->rank, position));
      std::ranges::push_heap(candidates_, std::greater{});
    }
  };

  links_.resize(word.size());
  for (int32_t position = 0; position < size; ++position) links_[position] = {position - 1, position + 1};
  for (int32_t position = 0; position < size; ++position) offer(position);

  while (!candidates_.empty()) {
    std::ranges::pop_heap(candidates_, std::greater{});
    const uint64_t candidate = candidates_.back();
    candidates_.pop_back();
    const auto position = static_cast<int32_t>(candidate & 0xFFFFFFFF);
    const Merge* merge = merge_at(position);
    if (merge == nullptr || pair_key(merge->rank, position) != candidate) continue;

    Links& links = links_[position];
    word[position] = merge->result;
    word[links.next] = kNoToken;
    links.next = links_[links.next].next;
    if (links.next < size) links_[links.next].previous = position;
    offer(links.previous);
    offer(position);
  }
  return static_cast<size_t>(std::remove(word.begin(), word.end(), kNoToken) - word.begin());
}

}  // namespace treadle
