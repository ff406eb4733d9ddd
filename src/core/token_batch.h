#pragma once

#include <algorithm>
#include <vector>

#include "core/token.h"

namespace treadle {

// Sequences laid end to end. Each starts at position 0 and sees only itself.
struct TokenBatch {
  std::vector<Token> tokens;
  std::vector<Token> targets;    // For each token, the one to predict, or kIgnoredTarget.
  std::vector<int32_t> lengths;  // Positive, and summing to tokens.size().

  int64_t target_count() const { return std::ssize(targets) - std::ranges::count(targets, kIgnoredTarget); }
};

}  // namespace treadle
