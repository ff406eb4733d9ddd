#include "generate/divergence.h"

#include <algorithm>
#include <cmath>

namespace treadle {
namespace {

struct Distribution {
  explicit Distribution(std::span<const float> row)
      : logits(row), likeliest(std::ranges::max_element(row) - row.begin()) {
    double sum = 0;
    for (const float logit : logits) sum += std::exp(logit - logits[likeliest]);
    log_sum = logits[likeliest] + std::log(sum);
  }

  double log_probability(size_t token) const { return logits[token] - log_sum; }

  std::span<const float> logits;
  int64_t likeliest;
  double log_sum;
};

double kl_between(const Distribution& p, const Distribution& q) {
  double kl = 0;
  for (size_t token = 0; token < p.logits.size(); ++token) {
    kl += std::exp(p.log_probability(token)) * (p.log_probability(token) - q.log_probability(token));
  }
  return kl;
}

}  // namespace

void Divergence::add(Session& model, Session& original, const TokenBatch& batch, int64_t step) {
  for (int64_t at = 0; const int32_t length : batch.lengths) {
    model.clear(0);
    original.clear(0);
    for (const int64_t end = at + length; at < end;) {
      const int64_t count = std::min(step, end - at);
      const Feed feed{.tokens = std::span(batch.tokens).subspan(at, count), .wanted = count};
      const Matrix<const float> found = model.run(feed);
      const Matrix<const float> expected = original.run(feed);
      for (int64_t row = 0; row < count; ++row) {
        if (batch.targets[at++] == kIgnoredTarget) continue;
        const Distribution p(std::span(expected.row(row), expected.columns));
        const Distribution q(std::span(found.row(row), found.columns));
        kl += kl_between(p, q);
        top1_agreements += p.likeliest == q.likeliest ? 1 : 0;
      }
    }
  }
}

}  // namespace treadle
