#include "graph/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"

namespace treadle {

// Largest block first, each at the lowest offset that is free for its whole life.
MemoryPlan plan_memory(std::span<const Lifetime> blocks, int64_t alignment, int64_t segment) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return blocks[i].bytes; });

  struct Placed {
    int64_t offset;
    Lifetime block;
  };
  std::vector<Placed> placed;  // By offset.
  MemoryPlan plan{.offsets = std::vector<int64_t>(blocks.size())};
  for (const size_t index : order) {
    Lifetime block = blocks[index];
    block.bytes = round_up(block.bytes, alignment);
    int64_t offset = 0;
    for (const Placed& other : placed) {
      if (other.offset >= offset + block.bytes) break;
      if (other.block.first <= block.last && block.first <= other.block.last) {
        offset = std::max(offset, other.offset + other.block.bytes);
        if (offset % segment + block.bytes > segment) offset = round_up(offset, segment);
      }
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Placed::offset), {offset, block});
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + block.bytes);
  }
  return plan;
}

}  // namespace treadle
