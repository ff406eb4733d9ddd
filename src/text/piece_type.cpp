#include "text/piece_type.h"

#include "core/error.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace treadle {

void add_typed_piece(TokenizerRules& rules, std::string_view spelling, int64_t type) {
  const auto id = static_cast<Token>(rules.pieces.size());
  require(type >= static_cast<int>(PieceType::kNormal) && type <= static_cast<int>(PieceType::kByte),
          "token {} has the unknown type {}", id, type);
  require(valid_utf8_prefix(spelling) == spelling.size(), "token {} is not UTF-8", id);
  const auto read = [&] {
    if (rules.takes_longest_pieces) return Piece{unescape_python(spelling, PythonLiteral::kBytes), PieceKind::kText};
    return read_spelling(spelling, rules.alphabet);
  };
  switch (spelling.empty() ? PieceType::kUnused : static_cast<PieceType>(type)) {
    case PieceType::kNormal:
    case PieceType::kByte:
      return rules.pieces.push_back(read());
    case PieceType::kUnknown:
    case PieceType::kControl:
      return define_added_token(rules, {id, std::string(spelling)});
    case PieceType::kUserDefined:
      if (rules.alphabet == Alphabet::kCharacters) rules.pieces.push_back(read());
      return define_added_token(rules, {id, std::string(spelling), false});
    case PieceType::kUnused:
      rules.pieces.emplace_back();
  }
}

}  // namespace treadle
