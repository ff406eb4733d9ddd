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

MemoryPlan plan_memory(std::span<const Lifetime> blocks, int64_t alignment);

}  // namespace treadle
