// SentencePiece's types of piece, which GGUF uses for every vocabulary.
#pragma once

#include <cstdint>
#include <string_view>

#include "text/tokenizer_rules.h"

namespace treadle {

enum class PieceType : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

// Gives the next id to a piece as its file spells it. `type` is as the file has it, and may be invalid.
void add_typed_piece(TokenizerRules& rules, std::string_view spelling, int64_t type);

}  // namespace treadle
