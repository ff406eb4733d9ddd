#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/product.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& node, const MatMul& op) {
  add_product(plan, {.a = operand_of(plan, node.inputs[0]),
                     .b = operand_of(plan, node.inputs[1]),
                     .result = plan.value(node.outputs[0]),
                     .transpose_a = op.transpose_a,
                     .transpose_b = op.transpose_b,
                     .scale = op.scale,
                     .addend = node.inputs.size() > 2 ? plan.value(node.inputs[2]) : Ref{},
                     .addend_scale = op.addend_scale});
}

}  // namespace treadle::gpu
