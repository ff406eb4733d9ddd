// How tokenizer files spell pieces, so that each is printable text without a space.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "text/text_index.h"
#include "text/tokenizer_rules.h"

namespace treadle {

std::string spell(const Piece& piece, Alphabet alphabet);

// A spelling that no text could produce gives a reserved piece.
Piece read_spelling(std::string_view spelling, Alphabet alphabet);

// A merge is the spellings of its two pieces, with a space between.
using SpelledMerge = std::pair<std::string_view, std::string_view>;
std::string spell_merge(const TokenizerRules& rules, const Merge& merge);
// The second piece is empty if there is no space.
SpelledMerge split_merge(std::string_view spelling);
// Gives it the next rank, or throws. `ids` are by spelling.
void add_spelled_merge(TokenizerRules& rules, const TextIndex& ids, SpelledMerge merge);

// RWKV World spells a piece as what is between the quotes of a Python literal. In a text "\xE9" is a character.
enum class PythonLiteral : uint8_t { kBytes, kText };
std::string escape_python(std::string_view bytes);
std::string unescape_python(std::string_view spelling, PythonLiteral literal);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace treadle
