#include "generate/sampler.h"

#include "core/error.h"

namespace treadle {

Token Sampler::sample(std::span<const float> logits) {
  const Token best = require_token(likeliest(logits));
  if (options_.temperature == 0) return best;
  shortlist_.keep(logits, best, options_);
  return shortlist_.draw(random_.uniform(draws_++));
}

void Sampler::add_to(SampleRequest& request) {
  request.sampling = options_;
  request.random = random_.uniform(draws_++);
}

Token require_token(Token token) {
  require(token != kNoChoice, "the model's logits are not finite; its weights are damaged or diverged");
  return token;
}

}  // namespace treadle
