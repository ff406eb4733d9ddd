#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& node, const CacheWrite& /*op*/) {
  constexpr int64_t kGroupWords = 128;
  const Ref cache = plan.value(node.outputs[0]);
  const Ref x = plan.value(node.inputs[1]);
  const Ref sequences = plan.value(node.inputs[2]);
  const Ref page_table = plan.value(node.inputs[3]);
  assert(cache.starts_aligned(4));
  const int64_t row_groups = ceil_div(x.columns * cache.element_bytes, 4 * kGroupWords);
  plan.launch("cache_write", x.rows * row_groups,
              {{"x", x},
               {"cache", cache},
               {"sequences", sequences},
               {"sequence_capacity", sequences.rows},
               {"page_table", page_table},
               {"slot_pages", page_table.columns},
               {"width", x.columns},
               {"row_groups", row_groups},
               {"holds_halves", cache.element_bytes == 2}});
}

}  // namespace treadle::gpu
