// RWKV World's vocabulary. Each line has an id, the piece as a Python literal, and its size in bytes.
#pragma once

#include <string>
#include <string_view>

#include "text/json_fields.h"
#include "text/tokenizer_rules.h"

namespace treadle {

// `config` is tokenizer_config.json. Errors leave naming the file to the caller.
TokenizerRules parse_world_vocabulary(std::string_view text, const SortedJson& config);

// For rules that have their pieces: makes token 0 both BOS and EOS, and checks that any text can be encoded.
void finish_world_rules(TokenizerRules& rules);

// Without the added tokens.
std::string to_world_vocabulary(const TokenizerRules& rules);

}  // namespace treadle
