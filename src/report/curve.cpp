#include "report/curve.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace treadle {
namespace {

Curve::Bucket merged(const Curve::Bucket& first, const Curve::Bucket& second) {
  const int64_t count = first.count + second.count;
  const double share = static_cast<double>(second.count) / static_cast<double>(count);
  return {std::lerp(first.step, second.step, share), std::lerp(first.mean, second.mean, share),
          std::min(first.low, second.low), std::max(first.high, second.high), count};
}

}  // namespace

void Curve::add(int64_t step, double value) {
  if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max()) {
    ++left_out_;
    return;
  }
  const Bucket point = {static_cast<double>(step), value, value, value, 1};
  if (!buckets_.empty() && buckets_.back().count < points_per_bucket_) {
    buckets_.back() = merged(buckets_.back(), point);
    return;
  }
  if (buckets_.size() == capacity_) {
    for (size_t i = 0; i < capacity_ / 2; ++i) buckets_[i] = merged(buckets_[2 * i], buckets_[2 * i + 1]);
    buckets_.resize(capacity_ / 2);
    points_per_bucket_ *= 2;
  }
  buckets_.push_back(point);
}

}  // namespace treadle
