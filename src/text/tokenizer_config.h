// tokenizer_config.json, which completes a vocabulary of any format.
#pragma once

#include <optional>
#include <string>

#include "text/json_fields.h"
#include "text/tokenizer_rules.h"

namespace treadle {

// An entry of "added_tokens" in tokenizer.json, or of "added_tokens_decoder" in the configuration.
AddedToken read_added_token(const SortedJson& entry, Token id);

// Adds the added tokens that only the configuration has, as transformers does.
void add_configured_tokens(TokenizerRules& rules, const SortedJson& config);

// Sets BOS, EOS and whether a prompt starts with BOS, where the configuration does. A BOS that the rules already put
// before a prompt stays the same token.
void set_configured_marks(TokenizerRules& rules, const SortedJson& config);

// Of several, the one with that name. A lone one is named "default".
std::optional<std::string> configured_chat_template(const SortedJson& config, std::string_view name);

}  // namespace treadle
