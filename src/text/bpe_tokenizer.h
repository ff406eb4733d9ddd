// The Tokenizer for every kind of BPE.
#pragma once

#include <memory>
#include <optional>

#include "text/bpe_rules.h"
#include "text/tokenizer.h"
#include "text/tokenizer_json.h"

namespace treadle {

// `source` is what the rules were parsed from, if that was a tokenizer.json.
std::shared_ptr<const Tokenizer> make_bpe_tokenizer(BpeRules rules, std::optional<HuggingFaceFiles> source = {});

}  // namespace treadle
