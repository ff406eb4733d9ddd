// Hugging Face's tokenizer.json.
#pragma once

#include <string>
#include <string_view>

#include "text/json_fields.h"
#include "text/tokenizer_rules.h"

namespace treadle {

// `config` is tokenizer_config.json. Errors leave naming the file to the caller.
TokenizerRules parse_tokenizer_json(std::string_view text, const SortedJson& config);

// For rules that were not read from one: their splits keep everything, and a characters' alphabet has none.
std::string to_tokenizer_json(const TokenizerRules& rules);

}  // namespace treadle
