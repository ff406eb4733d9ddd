#include "text/tokenizer_rules.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "text/utf8.h"

namespace treadle {

void define_added_token(TokenizerRules& rules, AddedToken token) {
  if (token.id >= std::ssize(rules.pieces)) rules.pieces.resize(token.id + 1);
  if (rules.pieces[token.id].bytes.empty()) rules.pieces[token.id] = {token.content};
  if (!rules.scores.empty()) rules.scores.resize(rules.pieces.size());
  rules.added_tokens.push_back(std::move(token));
}

void add_end_of_text(TokenizerRules& rules) {
  rules.bos = rules.eos = static_cast<Token>(rules.pieces.size());
  define_added_token(rules, {*rules.eos, std::string(kEndOfText)});
}

void require_every_byte(const TokenizerRules& rules, std::string_view need) {
  std::array<bool, 256> known{};
  for (const Piece& piece : rules.pieces) {
    if (piece.bytes.size() == 1) known[static_cast<uint8_t>(piece.bytes[0])] = true;
  }
  const auto* missing = std::ranges::find(known, false);
  require(missing == known.end(), "the vocabulary lacks the byte 0x{:02X}, which is not supported with {}",
          missing - known.begin(), need);
}

void check_limits(const TokenizerRules& rules) {
  for (const AddedToken& token : rules.added_tokens) {
    require(!token.content.empty() && token.content.size() <= kLongestPiece,
            "added token {} has {} bytes, expected 1 to {}", token.id, token.content.size(), kLongestPiece);
    require(valid_utf8_prefix(token.content) == token.content.size(), "added token {} is not UTF-8", token.id);
  }
  if (rules.scores.empty() && !rules.takes_longest_pieces) return;
  for (size_t id = 0; id < rules.pieces.size(); ++id) {
    require(rules.pieces[id].bytes.size() <= kLongestPiece, "token {} has {} bytes, and the limit is {}", id,
            rules.pieces[id].bytes.size(), kLongestPiece);
    require(rules.scores.empty() || !std::isnan(rules.scores[id]), "the score of token {} is not a number", id);
  }
}

}  // namespace treadle
