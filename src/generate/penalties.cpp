#include "generate/penalties.h"

namespace treadle {

Penalties::Penalties(const PenaltyOptions& options, std::span<const Token> earlier) : options_(options) {
  for (const Token token : earlier) add(token);
}

void Penalties::add(Token token) {
  recent_.push_back(token);
  ++counts_[token];
  if (options_.window < 0 || std::ssize(recent_) <= options_.window) return;
  if (--counts_[recent_.front()] == 0) counts_.erase(recent_.front());
  recent_.pop_front();
}

std::span<const float> Penalties::apply(std::span<const float> logits) {
  if (options_.change_nothing()) return logits;
  penalized_.assign(logits.begin(), logits.end());
  for (const auto& [token, count] : counts_) {
    if (token >= 0 && token < std::ssize(logits)) penalized_[token] = options_.penalize(logits[token], count);
  }
  return penalized_;
}

void Penalties::add_to(SampleRequest& request) const {
  request.penalties = options_;
  if (!options_.change_nothing()) request.counts.assign(counts_.begin(), counts_.end());
}

}  // namespace treadle
