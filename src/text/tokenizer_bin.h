// llama2.c's tokenizer.bin: an int32, the size of the longest piece, then for each token a float32 score, an int32
// size and the bytes. Any two adjacent pieces merge if together they are a piece, the highest score first.
#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer_rules.h"

namespace treadle {

// Both throw an Error that leaves naming the file to the caller.
TokenizerRules parse_tokenizer_bin(std::string_view bytes);
std::string to_tokenizer_bin(const TokenizerRules& rules);

}  // namespace treadle
