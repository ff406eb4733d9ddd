// Places short-lived blocks in one arena, so that blocks alive at the same time never overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

struct Lifetime {
  int64_t bytes = 0;
  int64_t first = 0;  // The first and the last step that touch the block.
  int64_t last = 0;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // One for each block, a multiple of the alignment.
  int64_t bytes = 0;
};

// No block crosses a multiple of `segment`, so each segment can be a buffer of its own. Every block must fit in one.
MemoryPlan plan_memory(std::span<const Lifetime> blocks, int64_t alignment, int64_t segment = int64_t{1} << 62);

}  // namespace treadle
