#include "text/word_encoder.h"

#include <algorithm>

#include "text/utf8.h"

namespace treadle {
namespace {

constexpr size_t kCachedWords = size_t{1} << 15;  // 2 MiB a thread

bool seeks_pieces_by_text(const TokenizerRules& rules) {
  return rules.alphabet == Alphabet::kCharacters || rules.prefers_whole_words || !rules.scores.empty();
}

}  // namespace

WordEncoder::WordEncoder(const TokenizerRules& rules)
    : rules_(rules),
      text_pieces_(seeks_pieces_by_text(rules) ? index_text_pieces(rules.pieces) : TextIndex()),
      merges_(rules, text_pieces_) {
  const PieceKind byte_kind = rules.alphabet == Alphabet::kBytes ? PieceKind::kText : PieceKind::kFallbackByte;
  byte_tokens_.fill(kNoToken);
  for (Token id = 0; id < std::ssize(rules.pieces); ++id) {
    const Piece& piece = rules.pieces[id];
    if (piece.kind == byte_kind && piece.bytes.size() == 1) byte_tokens_[static_cast<uint8_t>(piece.bytes[0])] = id;
    if (piece.kind == PieceKind::kText && rules.takes_longest_pieces) longest_pieces_.add(piece.bytes, id);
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
  if (rules_.takes_longest_pieces) return append_longest_pieces(word, tokens);
  if (rules_.prefers_whole_words) {
    if (const Token whole = text_pieces_.find(word); whole != kNoToken) return tokens.push_back(whole);
  }
  const size_t start = tokens.size();
  if (rules_.alphabet == Alphabet::kBytes) {
    append_bytes(word, tokens);
  } else {
    append_characters(word, tokens);
  }
  if (rules_.merges.empty() && rules_.scores.empty()) return;
  tokens.resize(start + merger.merge(merges_, std::span(tokens).subspan(start)));
}

void WordEncoder::append_longest_pieces(std::string_view word, std::vector<Token>& tokens) const {
  while (!word.empty()) {
    const ByteTrie::Match match = longest_pieces_.longest_at_start(word);
    if (match.size > 0) tokens.push_back(match.value);
    word.remove_prefix(std::max<size_t>(match.size, 1));
  }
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
    if (const Token piece = text_pieces_.find(character); piece != kNoToken) {
      tokens.push_back(piece);
    } else {
      append_bytes(character, tokens);
    }
    word.remove_prefix(character.size());
  }
}

}  // namespace treadle
