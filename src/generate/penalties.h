// Making the tokens that came lately less likely, as llama.cpp does.
#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/token.h"

namespace treadle {

// The defaults change nothing.
struct PenaltyOptions {
  int64_t window = 64;   // How many of the last tokens count; -1 for all.
  double repeat = 1;     // Divides the logit of a token that is among them, or multiplies it if it is negative.
  double presence = 0;   // Is then subtracted once,
  double frequency = 0;  // and this for each time that the token is there.
};

class Penalties {
 public:
  Penalties(const PenaltyOptions& options, std::span<const Token> earlier);

  void add(Token token);
  // The result is valid until the next call, and while `logits` is.
  std::span<const float> apply(std::span<const float> logits);
  // Those that count, the oldest first.
  std::vector<Token> recent() const { return {recent_.begin(), recent_.end()}; }

 private:
  PenaltyOptions options_;
  std::deque<Token> recent_;
  std::unordered_map<Token, int64_t> counts_;  // In recent_.
  std::vector<float> penalized_;
};

}  // namespace treadle
