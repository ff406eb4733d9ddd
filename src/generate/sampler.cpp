#include "generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"

namespace treadle {
namespace {

// Tokens this many nats below the likeliest are left out: a million of them have a probability of 1e-7 together.
constexpr double kNegligible = 30;

Token likeliest(std::span<const float> logits) {
  Token best = 0;
  float largest = -std::numeric_limits<float>::infinity();
  bool has_nan = false;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= largest) continue;
    has_nan |= std::isnan(logits[token]);
    largest = logits[token];
    best = token;
  }
  require(!has_nan && std::isfinite(largest), "the model's logits are not finite; its weights are damaged or diverged");
  return best;
}

}  // namespace

Token Sampler::sample(std::span<const float> logits) {
  const Token best = likeliest(logits);
  if (options_.temperature == 0) return best;

  keep_top_k(logits, logits[best] - kNegligible * options_.temperature);
  for (Candidate& candidate : candidates_) {
    candidate.weight = std::exp(static_cast<float>((candidate.weight - logits[best]) / options_.temperature));
  }
  if (options_.top_p < 1) keep_top_p();
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < options_.min_p; });

  double remaining = random_.uniform(draws_++) * total_weight();
  for (const Candidate& candidate : candidates_) {
    remaining -= candidate.weight;
    if (remaining < 0) return candidate.token;
  }
  return best;  // Rounding left a sliver over.
}

// A heap holds the best so far with the worst of them on top, so most tokens cost one comparison.
void Sampler::keep_top_k(std::span<const float> logits, float floor) {
  const auto better = [](const Candidate& a, const Candidate& b) { return b < a; };
  const bool limited = options_.top_k > 0 && options_.top_k < std::ssize(logits);
  candidates_.clear();
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] < floor) continue;
    candidates_.push_back({logits[token], token});
    if (!limited) continue;
    std::ranges::push_heap(candidates_, better);
    if (std::ssize(candidates_) <= options_.top_k) continue;
    std::ranges::pop_heap(candidates_, better);
    candidates_.pop_back();
    floor = candidates_.front().weight;
  }
}

// Takes the likeliest off a heap until they weigh enough, so the long tail is never sorted.
void Sampler::keep_top_p() {
  double missing = options_.top_p * total_weight();
  auto kept = candidates_.end();
  std::make_heap(candidates_.begin(), kept);
  do {
    std::pop_heap(candidates_.begin(), kept--);
    missing -= kept->weight;
  } while (missing > 0 && kept != candidates_.begin());
  candidates_.erase(candidates_.begin(), kept);
}

double Sampler::total_weight() const {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  return total;
}

}  // namespace treadle
