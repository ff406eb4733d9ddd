#pragma once

#include <vector>

#include "core/token.h"

namespace treadle {

// Sequences laid end to end. Each starts at position 0 and sees only itself.
struct TokenBatch {
  std::vector<Token> tokens;
  std::vector<Token> targets;    // For each token, the one to predict, or kIgnoredTarget.
  std::vector<int32_t> lengths;  // Positive, and summing to tokens.size().
};

}  // namespace treadle
