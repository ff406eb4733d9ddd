#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/teams.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& node, const AdamW& op) {
  require(std::ranges::equal(node.outputs, std::span(node.inputs).first(4)), "adamw: it works only in place");
  const auto in = [&](size_t index) { return plan.value(node.inputs[index]); };
  constexpr int64_t kGroupFloats = 4 * kStreamingThreads;
  const int64_t groups = ceil_div(in(0).size(), kGroupFloats);
  plan.launch("adamw", groups,
              {{"weights", in(0)},
               {"gradients", in(1)},
               {"means", in(2)},
               {"variances", in(3)},
               {"numbers", std::vector{in(4), in(5), in(6), in(7)}},
               {"beta1", op.beta1},
               {"beta2", op.beta2},
               {"epsilon", op.epsilon},
               {"weight_decay", op.weight_decay},
               {"last_group", groups - 1},
               {"last_count", in(0).size() - (groups - 1) * kGroupFloats},
               {"wide", has_wide_rows({in(0), in(1), in(2), in(3)}, kGroupFloats)}});
}

}  // namespace treadle::gpu
