#include "text/text_index.h"

#include <bit>
#include <cassert>

namespace treadle {
namespace {

uint32_t hash_of(std::string_view text) { return static_cast<uint32_t>(std::hash<std::string_view>{}(text)); }

}  // namespace

TextIndex::TextIndex(size_t capacity) : slots_(std::bit_ceil(capacity + capacity / 2 + 1)) {
  entries_.reserve(capacity);
}

size_t TextIndex::slot_of(std::string_view text, uint32_t hash) const {
  const size_t mask = slots_.size() - 1;
  for (size_t at = hash & mask;; at = (at + 1) & mask) {
    const Slot& slot = slots_[at];
    if (slot.entry == 0 || (slot.hash == hash && entries_[slot.entry - 1].text == text)) return at;
  }
}

bool TextIndex::add(std::string_view text, Token token) {
  const uint32_t hash = hash_of(text);
  Slot& slot = slots_[slot_of(text, hash)];
  if (slot.entry != 0) return false;
  entries_.push_back({text, token});
  assert(entries_.size() < slots_.size());
  slot = {hash, static_cast<uint32_t>(entries_.size())};
  return true;
}

Token TextIndex::find(std::string_view text) const {
  const Slot& slot = slots_[slot_of(text, hash_of(text))];
  return slot.entry == 0 ? kNoToken : entries_[slot.entry - 1].token;
}

TextIndex index_text_pieces(std::span<const Piece> pieces) {
  TextIndex index(pieces.size());
  for (Token id = 0; id < std::ssize(pieces); ++id) {
    if (pieces[id].kind == PieceKind::kText) index.add(pieces[id].bytes, id);
  }
  return index;
}

}  // namespace treadle
