// The vector routines that write and read cached rows, for one type of element.
#pragma once

#include <cstddef>

#include "core/matrix.h"

namespace treadle::cpu {

// Rows of a cache. Their columns and stride count bytes.
using CachedRows = Matrix<const std::byte>;

struct CacheRoutines {
  int64_t element_bytes;

  // A number beyond the element's range becomes its largest. NaN stays NaN.
  void (*narrow)(const float* x, std::byte* out, int64_t count);
  void (*widen)(CachedRows rows, Matrix<float> out);

  // These two read rows straight into registers, and meanwhile fetch as many bytes from `ahead` on, in order. A call
  // is so short that copying its arguments would show.
  // scores = scale * queries keysᵀ. It may write up to 3 columns more.
  void (*score)(const Matrix<const float>& queries, const CachedRows& keys, float scale, const Matrix<float>& scores,
                const std::byte* ahead);
  // mixed += weights values
  void (*mix)(const Matrix<const float>& weights, const CachedRows& values, const Matrix<float>& mixed,
              const std::byte* ahead);
};

}  // namespace treadle::cpu
