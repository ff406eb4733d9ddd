// Whole-number rounding, for sizes that are not negative.
#pragma once

#include <cstdint>

namespace treadle {

constexpr int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }
constexpr int64_t round_up(int64_t count, int64_t multiple) { return ceil_div(count, multiple) * multiple; }

}  // namespace treadle
