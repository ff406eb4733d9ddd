// Cutting work into parts.
#pragma once

#include <algorithm>

#include "core/arithmetic.h"

namespace treadle::cpu {

struct Range {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

// Piece `index` of `total` things cut into pieces of `size`. It is empty past the end.
inline Range piece(int64_t total, int64_t size, int64_t index) {
  return {index * size, std::clamp<int64_t>(total - index * size, 0, size)};
}

// Part `index` of `total` things cut into `parts` nearly equal parts at multiples of `unit`.
inline Range share(int64_t total, int64_t unit, int64_t parts, int64_t index) {
  const auto border = [&](int64_t i) { return std::min(total, ceil_div(ceil_div(total, unit) * i, parts) * unit); };
  return {border(index), border(index + 1) - border(index)};
}

}  // namespace treadle::cpu
