// The heart of BPE: merging adjacent tokens, best pair first.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/bpe_rules.h"

namespace treadle {

constexpr uint64_t pair_key(Token left, Token right) {
  return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
}

inline constexpr Token kNoToken = -1;

// Merges by their pair. Of two with the same pair, the later counts.
class MergeTable {
 public:
  explicit MergeTable(std::span<const Merge> merges);

  const Merge* find(Token left, Token right) const {
    const Merge& merge = slots_[slot_of(left, right)];
    return merge.result == kNoToken ? nullptr : &merge;
  }

 private:
  size_t slot_of(Token left, Token right) const;

  std::vector<Merge> slots_;  // open addressing; the size is a power of two
};

// Keeps its scratch space from word to word, so each thread needs its own.
class Merger {
 public:
  // Merges in place, in O(n log n), and returns how many tokens are left at the start of `word`.
  size_t merge(const MergeTable& table, std::span<Token> word);

 private:
  struct Links {
    int32_t previous;
    int32_t next;
  };

  std::vector<Links> links_;          // the surviving tokens, as a list
  std::vector<uint64_t> candidates_;  // a min-heap of rank << 32 | position; some are out of date
};

}  // namespace treadle
