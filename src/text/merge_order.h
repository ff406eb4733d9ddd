// A file orders merges either by listing them or by scoring the pieces. These turn each way into the other.
#pragma once

#include <vector>

#include "text/tokenizer_rules.h"

namespace treadle {

std::vector<Merge> merges_of(const TokenizerRules& rules);

// Throws if the listed merges leave out a way to make a piece from two others, which scores cannot say.
std::vector<float> scores_of(const TokenizerRules& rules);

}  // namespace treadle
