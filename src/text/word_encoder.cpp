#include "text/word_encoder.h"

#include <algorithm>

#include "text/utf8.h"

namespace treadle {
namespace {

constexpr size_t kCachedWords = size_t{1} << 15;  // 2 MiB a thread

}  // namespace

std::unordered_map<std::string_view, Token> index_text_pieces(std::span<const Piece> pieces) {
  std::unordered_map<std::string_view, Token> index(pieces.size());
  for (Token id = 0; id < std::ssize(pieces); ++id) {
    if (pieces[id].kind == PieceKind::kText) index.emplace(pieces[id].bytes, id);
  }
  return index;
}

WordEncoder::WordEncoder(const BpeRules& rules)
    : rules_(rules), text_pieces_(index_text_pieces(rules.pieces)), merges_(rules.merges) {
  const PieceKind byte_kind = rules.alphabet == Alphabet::kBytes ? PieceKind::kText : PieceKind::kFallbackByte;
  byte_tokens_.fill(kNoToken);
  for (Token id = 0; id < std::ssize(rules.pieces); ++id) {
    const Piece& piece = rules.pieces[id];
    if (piece.kind == byte_kind && piece.bytes.size() == 1) byte_tokens_[static_cast<uint8_t>(piece.bytes[0])] = id;
  }
}

void WordEncoder::append(std::string_view word, Memory& memory, std::vector<Token>& tokens) const {
  if (word.size() > sizeof(Memory::Entry::word)) return append_uncached(word, memory.merger_, tokens);

  memory.entries_.resize(kCachedWords);
  Memory::Entry& entry = memory.entries_[std::hash<std::string_view>{}(word) % kCachedWords];
  if (word == std::string_view(entry.word.data(), entry.word_size)) {
    for (size_t index = 0; index < entry.token_count; ++index) tokens.push_back(entry.tokens[index]);
    return;
  }
  const size_t start = tokens.size();
  append_uncached(word, memory.merger_, tokens);
  const std::span<const Token> fresh = std::span(tokens).subspan(start);
  if (fresh.size() > entry.tokens.size()) return;
  std::ranges::copy(word, entry.word.begin());
  std::ranges::copy(fresh, entry.tokens.begin());
  entry.word_size = static_cast<uint8_t>(word.size());
  entry.token_count = static_cast<uint8_t>(fresh.size());
}

void WordEncoder::append_uncached(std::string_view word, Merger& merger, std::vector<Token>& tokens) const {
  if (rules_.prefers_whole_words) {
    if (const auto whole = text_pieces_.find(word); whole != text_pieces_.end()) return tokens.push_back(whole->second);
  }
  const size_t start = tokens.size();
  if (rules_.alphabet == Alphabet::kBytes) {
    append_bytes(word, tokens);
  } else {
    append_characters(word, tokens);
  }
  if (!rules_.merges.empty()) tokens.resize(start + merger.merge(merges_, std::span(tokens).subspan(start)));
}

// Like Hugging Face's tokenizers, this drops a byte that the vocabulary lacks. SmolLM2 lacks some control characters.
void WordEncoder::append_bytes(std::string_view bytes, std::vector<Token>& tokens) const {
  size_t end = tokens.size();
  tokens.resize(end + bytes.size());
  for (const char byte : bytes) {
    const Token token = byte_tokens_[static_cast<uint8_t>(byte)];
    tokens[end] = token;
    end += static_cast<size_t>(token != kNoToken);
  }
  tokens.resize(end);
}

void WordEncoder::append_characters(std::string_view word, std::vector<Token>& tokens) const {
  while (!word.empty()) {
    const std::string_view character = word.substr(0, first_character(word).size);
    if (const auto piece = text_pieces_.find(character); piece != text_pieces_.end()) {
      tokens.push_back(piece->second);
    } else {
      append_bytes(character, tokens);
    }
    word.remove_prefix(character.size());
  }
}

}  // namespace treadle
