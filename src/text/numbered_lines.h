// Vocabularies that are text files with a token on each line.
#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

#include "core/error.h"
#include "text/lines.h"
#include "text/tokenizer_rules.h"

namespace treadle {

inline size_t read_count(std::string_view digits) {
  size_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  require(error == std::errc() && end == digits.data() + digits.size(), "expected a number");
  return count;
}

struct NumberedPiece {
  size_t id;
  std::string bytes;
};

// `read_line` turns a line that is not blank, without its end, into a NumberedPiece. Errors name the line.
template <class ReadLine>
std::vector<Piece> read_numbered_lines(std::string_view text, ReadLine read_line) {
  // Ids may have gaps, but not so many that a small file asks for much memory.
  const size_t id_limit = 2 * static_cast<size_t>(std::ranges::count(text, '\n') + 1);
  std::vector<Piece> pieces;
  pieces.reserve(id_limit);
  for_each_line(text, [&](size_t number, std::string_view line) {
    try {
      NumberedPiece piece = read_line(line);
      require(piece.id < id_limit, "the id {} is too large for this file", piece.id);
      if (piece.id >= pieces.size()) pieces.resize(piece.id + 1);
      require(!piece.bytes.empty(), "the token is empty");
      require(pieces[piece.id].bytes.empty(), "another token has the id {} too", piece.id);
      pieces[piece.id] = {std::move(piece.bytes), PieceKind::kText};
    } catch (const Error& error) {
      fail("line {}: {}", number, error.what());
    }
  });
  return pieces;
}

}  // namespace treadle
