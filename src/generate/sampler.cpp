#include "generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"

namespace treadle {
namespace {

// Tokens this many nats below the likeliest are left out: a million of them have a probability of 1e-7 together.
constexpr double kNegligible = 30;

// Calls visit(token) for each logit that is NaN or above `floor`, which `visit` may raise. Nearly all blocks have none,
// and the compiler vectorises the search for one.
template <class Visit>
void for_each_above(std::span<const float> logits, const float& floor, Visit visit) {
  constexpr int64_t kBlock = 32;
  for (int64_t first = 0; first < std::ssize(logits); first += kBlock) {
    const int64_t end = std::min(first + kBlock, std::ssize(logits));
    if (end - first == kBlock) {
      int32_t below = 0;
      for (int64_t i = 0; i < kBlock; ++i) below += logits[first + i] <= floor ? 1 : 0;
      if (below == kBlock) continue;
    }
    for (int64_t token = first; token < end; ++token) {
      if (!(logits[token] <= floor)) visit(static_cast<Token>(token));
    }
  }
}

Token likeliest(std::span<const float> logits) {
  Token best = 0;
  float largest = -std::numeric_limits<float>::infinity();
  bool has_nan = false;
  for_each_above(logits, largest, [&](Token token) {
    has_nan |= std::isnan(logits[token]);
    largest = logits[token];
    best = token;
  });
  require(!has_nan && std::isfinite(largest), "the model's logits are not finite; its weights are damaged or diverged");
  return best;
}

// Of equals, the lower id.
constexpr auto kBetter = [](const auto& a, const auto& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

}  // namespace

Token Sampler::sample(std::span<const float> logits) {
  const Token best = likeliest(logits);
  if (options_.temperature == 0) return best;

  const auto lowest = static_cast<float>(logits[best] - kNegligible * options_.temperature);
  keep_top_k(logits, std::nextafter(lowest, -std::numeric_limits<float>::infinity()));
  for (Candidate& candidate : candidates_) {
    candidate.weight = std::exp(static_cast<float>((candidate.weight - logits[best]) / options_.temperature));
  }
  if (options_.top_p < 1) keep_top_p();
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < options_.min_p; });

  double remaining = random_.uniform(draws_++) * total_weight(candidates_);
  for (const Candidate& candidate : candidates_) {
    remaining -= candidate.weight;
    if (remaining < 0) return candidate.token;
  }
  return best;  // Rounding left a sliver over.
}

// A heap holds the best so far with the worst of them on top, so most tokens cost one comparison.
void Sampler::keep_top_k(std::span<const float> logits, float floor) {
  const bool limited = options_.top_k > 0 && options_.top_k < std::ssize(logits);
  candidates_.clear();
  for_each_above(logits, floor, [&](Token token) {
    candidates_.push_back({logits[token], token});
    if (!limited) return;
    std::ranges::push_heap(candidates_, kBetter);
    if (std::ssize(candidates_) <= options_.top_k) return;
    std::ranges::pop_heap(candidates_, kBetter);
    candidates_.pop_back();
    floor = candidates_.front().weight;
  });
}

// Finds the last token to keep by halving, in linear time: nothing is sorted.
void Sampler::keep_top_p() {
  const double total = total_weight(candidates_);
  // Those lighter than this cannot together outweigh what is to be dropped. They are usually nearly all.
  const double light = std::min(1.0, (1 - options_.top_p) * total / std::ssize(candidates_));
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < light; });

  double missing = options_.top_p * total;
  auto first = candidates_.begin();  // The last to keep is from here up to `end`.
  auto end = candidates_.end();
  while (end - first > 1) {
    const auto middle = first + (end - first) / 2;
    std::nth_element(first, middle, end, kBetter);
    if (const double weight = total_weight({first, middle}); weight >= missing) {
      end = middle;
    } else {
      missing -= weight;
      first = middle;
    }
  }
  candidates_.erase(end, candidates_.end());
}

double Sampler::total_weight(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

}  // namespace treadle
