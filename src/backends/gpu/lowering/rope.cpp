#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {
namespace {

constexpr int64_t kRopeThreads = 128;

}  // namespace

void add_launches(Plan& plan, const Node& node, const Rope& op) {
  const Ref x = plan.value(node.inputs[0]);
  const Ref turns = plan.value(node.inputs[1]);
  const Ref y = plan.value(node.outputs[0]);
  const int64_t pairs = turns.columns / 2;
  const bool wide = op.head_dim % 4 == 0 && pairs % 4 == 0 && x.starts_aligned(16) && turns.starts_aligned(16) &&
                    y.starts_aligned(16);
  assert(wide || (!x.is_narrow() && !y.is_narrow()));
  const int64_t run = wide ? 4 : 1;
  const int64_t tasks = x.size() / op.head_dim * (op.head_dim - pairs) / run;
  plan.launch("rope", ceil_div(tasks, kRopeThreads),
              {{"kRun", run},
               {"x", x},
               {"turns", turns},
               {"y", y},
               {"narrow_x", x.is_narrow()},
               {"narrow_y", y.is_narrow()},
               {"tasks", tasks},
               {"heads", x.columns / op.head_dim},
               {"head_dim", op.head_dim / run},
               {"pairs", pairs / run},
               {"direction", op.reverse ? -1.0 : 1.0}});
}

void add_launches(Plan& plan, const Node& node, const RopeTurns& op) {
  const std::vector<uint32_t> inverse_circle = {0,          0x28BE60DB, 0x9391054A, 0x7F09D5F4,
                                                0x7D4D3770, 0x36D8A566, 0x4F10E410};
  const Ref turns = plan.value(node.outputs[0]);
  plan.launch("rope_turns", ceil_div(turns.size() / 2, kRopeThreads),
              {{"positions", plan.value(node.inputs[0])},
               {"frequencies", plan.value(node.inputs[1])},
               {"turns", turns},
               {"angles", turns.size() / 2},
               {"pairs", turns.columns / 2},
               {"magnitude", op.magnitude},
               {"inverse_circle", inverse_circle}});
}

}  // namespace treadle::gpu
