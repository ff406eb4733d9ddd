#include "ops/shortlist.h"

#include <algorithm>
#include <cmath>
#include <limits>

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

// Of equals, the lower id.
constexpr auto kBetter = [](const auto& a, const auto& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

}  // namespace

Token likeliest(std::span<const float> logits) {
  Token best = 0;
  float largest = -std::numeric_limits<float>::infinity();
  bool has_nan = false;
  for_each_above(logits, largest, [&](Token token) {
    has_nan |= std::isnan(logits[token]);
    largest = logits[token];
    best = token;
  });
  return !has_nan && std::isfinite(largest) ? best : kNoChoice;
}

void Shortlist::keep(std::span<const float> logits, Token best, const SamplingOptions& options) {
  best_ = best;
  const auto lowest = static_cast<float>(logits[best] - kNegligible * options.temperature);
  keep_top_k(logits, options.top_k, std::nextafter(lowest, -std::numeric_limits<float>::infinity()));
  for (Candidate& candidate : candidates_) {
    candidate.weight = std::exp(static_cast<float>((candidate.weight - logits[best]) / options.temperature));
  }
  if (options.top_p < 1) keep_top_p(options.top_p);
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < options.min_p; });
}

void Shortlist::sort() { std::ranges::sort(candidates_, kBetter); }

Token Shortlist::draw(double random) const {
  double remaining = random * total_weight(candidates_);
  for (const Candidate& candidate : candidates_) {
    remaining -= candidate.weight;
    if (remaining < 0) return candidate.token;
  }
  return best_;  // Rounding left a sliver over.
}

// A heap holds the best so far with the worst of them on top, so most tokens cost one comparison.
void Shortlist::keep_top_k(std::span<const float> logits, int64_t top_k, float floor) {
  const bool limited = top_k > 0 && top_k < std::ssize(logits);
  candidates_.clear();
  for_each_above(logits, floor, [&](Token token) {
    candidates_.push_back({logits[token], token});
    if (!limited) return;
    std::ranges::push_heap(candidates_, kBetter);
    if (std::ssize(candidates_) <= top_k) return;
    std::ranges::pop_heap(candidates_, kBetter);
    candidates_.pop_back();
    floor = candidates_.front().weight;
  });
}

// Finds the last token to keep by halving, in linear time: nothing is sorted.
void Shortlist::keep_top_p(double top_p) {
  const double total = total_weight(candidates_);
  // Those lighter than this cannot together outweigh what is to be dropped. They are usually nearly all.
  const double light = std::min(1.0, (1 - top_p) * total / std::ssize(candidates_));
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < light; });

  double missing = top_p * total;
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

double Shortlist::total_weight(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

}  // namespace treadle
