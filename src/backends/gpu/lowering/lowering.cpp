#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void lower(Plan& plan, const Node& node) {
  const TensorType& result = plan.graph()[node.outputs[0]].type;
  plan.set_detail(fmt::format("[{} x {}]", result.rows(), result.columns()));
  const bool added = visit_operation(node.op, [&](const auto& op) { add_launches(plan, node, op); });
  require(added, "{} has no kernel for {}", plan.traits().id, node.op.name());
}

}  // namespace treadle::gpu
