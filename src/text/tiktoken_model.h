// Kimi's tiktoken.model. Each line has a piece in base64 and its id, which is also its rank.
#pragma once

#include <string_view>

#include "text/json_fields.h"
#include "text/tokenizer_rules.h"

namespace treadle {

// `config` is tokenizer_config.json. Errors leave naming the file to the caller.
TokenizerRules parse_tiktoken_model(std::string_view text, const SortedJson& config);

}  // namespace treadle
