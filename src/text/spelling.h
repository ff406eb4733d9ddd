// How tokenizer files spell pieces, so that each is printable text without a space.
#pragma once

#include <string>
#include <string_view>

#include "text/bpe_rules.h"

namespace treadle {

std::string spell(const Piece& piece, Alphabet alphabet);

// A spelling that no text could produce gives a reserved piece.
Piece read_spelling(std::string_view spelling, Alphabet alphabet);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace treadle
