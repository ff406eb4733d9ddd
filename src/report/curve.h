// A series of any length, kept in a bounded number of buckets.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

class Curve {
 public:
  // Consecutive points. Every bucket but the last has the same number.
  struct Bucket {
    double step;  // The mean of their steps.
    double mean;
    double low;
    double high;
    int64_t count;
  };

  // `capacity` is even. When it is reached, neighboring buckets merge.
  explicit Curve(size_t capacity) : capacity_(capacity) {}

  // Leaves out a value that is not a finite float32, so that arithmetic on the rest cannot overflow.
  void add(int64_t step, double value);

  std::span<const Bucket> buckets() const { return buckets_; }
  int64_t left_out() const { return left_out_; }

 private:
  size_t capacity_;
  int64_t points_per_bucket_ = 1;
  int64_t left_out_ = 0;
  std::vector<Bucket> buckets_;
};

}  // namespace treadle
