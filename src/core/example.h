#pragma once

#include <vector>

#include "core/token.h"

namespace treadle {

// One sequence to train on.
struct Example {
  std::vector<Token> tokens;
  std::vector<bool> trained;  // Whether each token is a target.
};

}  // namespace treadle
