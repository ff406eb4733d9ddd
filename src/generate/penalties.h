// Making the tokens that came lately less likely, as llama.cpp does.
#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "ops/sample_request.h"

namespace treadle {

class Penalties {
 public:
  Penalties(const PenaltyOptions& options, std::span<const Token> earlier);

  void add(Token token);
  // The result is valid until the next call, and while `logits` is.
  std::span<const float> apply(std::span<const float> logits);
  // Those that count, the oldest first.
  std::vector<Token> recent() const { return {recent_.begin(), recent_.end()}; }
  // Has a device apply them.
  void add_to(SampleRequest& request) const;

 private:
  PenaltyOptions options_;
  std::deque<Token> recent_;
  std::unordered_map<Token, int64_t> counts_;  // In recent_.
  std::vector<float> penalized_;
};

}  // namespace treadle
