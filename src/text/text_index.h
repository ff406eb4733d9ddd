// Tokens by their text.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer_rules.h"

namespace treadle {

// A flat hash table, because filling a std::unordered_map would be most of the time that opening a tokenizer takes.
class TextIndex {
 public:
  // Holds at most `capacity` texts.
  explicit TextIndex(size_t capacity = 0);

  // False, and no change, if `text` is there already. `text` must outlive the index.
  bool add(std::string_view text, Token token);
  // kNoToken if `text` is not there.
  Token find(std::string_view text) const;
  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    std::string_view text;
    Token token;
  };
  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = 0;  // counted from 1; 0 in a free slot
  };

  size_t slot_of(std::string_view text, uint32_t hash) const;

  std::vector<Slot> slots_;  // open addressing; the size is a power of two
  std::vector<Entry> entries_;
};

// Of the pieces of kind kText. The texts point into `pieces`.
TextIndex index_text_pieces(std::span<const Piece> pieces);

}  // namespace treadle
