// What the names in GGUF's "tokenizer.ggml.pre" stand for.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer_rules.h"

namespace treadle {

// As in the tokenizer.json or tiktoken code of the models that have the name.
struct NamedSplits {
  std::vector<std::string_view> names;  // the first is the one to write
  std::vector<std::string_view> patterns;
  NormalForm normal_form = NormalForm::kNone;
  bool prefers_whole_words = false;
  bool adds_bos = false;  // where the file does not say
};

std::span<const NamedSplits> named_splits();

// Sets the rules that `name` stands for, or throws.
void set_named_splits(TokenizerRules& rules, std::string_view name);

// Throws if no name stands for these rules.
std::string_view name_of_splits(const TokenizerRules& rules);

}  // namespace treadle
