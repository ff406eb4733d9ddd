#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& node, const RmsNorm& op) {
  const Ref x = plan.value(node.inputs[0]);
  plan.launch("rms_norm", x.rows,
              {{"x", x},
               {"gain", plan.value(node.inputs[1])},
               {"y", plan.value(node.outputs[0])},
               {"width", x.columns},
               {"epsilon", op.epsilon}});
}

void add_launches(Plan& plan, const Node& /*node*/, const RmsNormGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, RmsNormGradient::kName);
}

}  // namespace treadle::gpu
