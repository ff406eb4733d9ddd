// How the kernels that pass over memory once share out their elements: see quads.inc and teams.inc.
#pragma once

#include <algorithm>
#include <bit>

#include "backends/gpu/plan.h"

namespace treadle::gpu {

inline constexpr int64_t kStreamingThreads = 256;  // In a group.
inline constexpr int64_t kQuadBytes = 16;

// The smallest team that holds `floats` with `quads` in each thread. It may be larger than a group.
inline int64_t team_for(int64_t floats, int64_t quads) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(floats, 4 * quads))));
}

// Enough groups to keep memory busy. Kernels that leave partial sums for each group start no more.
inline int64_t groups_to_fill(const Plan& plan) { return 4 * plan.traits().cores; }

// How many of `rows` to take at a time, at most `most`, so that the passes are about equally full.
inline int64_t rows_in_a_pass(int64_t rows, int64_t most) {
  return ceil_div(rows, ceil_div(rows, std::max<int64_t>(most, 1)));
}

// Whether every row of `width` floats in each buffer starts at a multiple of 16 bytes.
inline bool has_wide_rows(std::initializer_list<Ref> buffers, int64_t width) {
  return std::ranges::all_of(buffers, [&](const Ref& buffer) {
    return buffer.starts_aligned(kQuadBytes) && (width % 4 == 0 || buffer.size() <= width);
  });
}

}  // namespace treadle::gpu
