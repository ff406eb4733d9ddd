// The heart of BPE: merging adjacent tokens, best pair first.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/text_index.h"
#include "text/tokenizer_rules.h"

namespace treadle {

constexpr uint64_t pair_key(Token left, Token right) {
  return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
}

// The merge of each pair, from the rules' list or from their scores.
class MergeTable {
 public:
  // Both must outlive the table. `text_pieces` is used only with scores.
  MergeTable(const TokenizerRules& rules, const TextIndex& text_pieces);

  // Its result is kNoToken if the two do not merge. Of two listed merges with the same pair, the later counts.
  Merge find(Token left, Token right) const {
    return rules_.scores.empty() ? slots_[slot_of(left, right)] : find_by_score(left, right);
  }

 private:
  size_t slot_of(Token left, Token right) const;
  Merge find_by_score(Token left, Token right) const;

  const TokenizerRules& rules_;
  const TextIndex& text_pieces_;
  std::vector<Merge> slots_;  // open addressing; the size is a power of two
};

// Keeps its scratch space from word to word, so each thread needs its own.
class Merger {
 public:
  // Merges in place, and returns how many tokens are left at the start of `word`.
  size_t merge(const MergeTable& table, std::span<Token> word);

 private:
  struct Links {
    int32_t previous;
    int32_t next;
  };

  // Leaves each token where its first letter was, and kNoToken in the other places.
  void merge_at_once(const MergeTable& table, std::span<Token> word);
  // The same, in linear time. False, with `word` spoilt, if a block changes tokens far before it.
  bool merge_in_blocks(const MergeTable& table, std::span<Token> word);

  std::vector<Token> letters_;        // a long word before any merge
  std::vector<Links> links_;          // the surviving tokens, as a list
  std::vector<uint64_t> candidates_;  // a min-heap of rank << 32 | position; some are out of date
};

}  // namespace treadle
