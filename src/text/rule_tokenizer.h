// The Tokenizer that follows a set of rules, whichever format they came from.
#pragma once

#include <memory>

#include "text/tokenizer.h"
#include "text/tokenizer_files.h"
#include "text/tokenizer_rules.h"

namespace treadle {

// `source` is what the rules were parsed from, if that was in a Hugging Face folder.
std::shared_ptr<const Tokenizer> make_tokenizer(TokenizerRules rules, TokenizerFiles source = {});

}  // namespace treadle
