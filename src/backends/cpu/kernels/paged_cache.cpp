#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {

void add_steps(Plan& plan, const Node& node, const CacheWrite& /*op*/) {
  require(node.outputs[0] == node.inputs[0], "cache_write: it works only in place");
  const CacheRoutines* stored = &plan.simd().cache(plan.graph()[node.inputs[0]].type.dtype);
  const Ref<std::byte> cache = plan.value<std::byte>(node.inputs[0]);
  const Ref<float> x = plan.value(node.inputs[1]);
  const Ref<int32_t> table = plan.value<int32_t>(node.inputs[2]);
  const Ref<const int32_t> pages = plan.value<const int32_t>(node.inputs[3]);
  plan.add_by_rows(
      {kernel_name(CacheWrite::kName, x.rows, x.columns), {x.region, table.region, pages.region}, {cache.region}},
      x.rows, x.columns, [=](Range tokens) {
        for_each_tile(sequences_in(table), tokens, 1, [&](const Sequence& sequence, Range token) {
          const int64_t row = cache_row(*pages, sequence, sequence.position + token.first);
          stored->narrow((*x).row(sequence.start + token.first), cache.data() + row * x.columns * stored->element_bytes,
                         x.columns);
        });
      });
}

}  // namespace treadle::cpu
