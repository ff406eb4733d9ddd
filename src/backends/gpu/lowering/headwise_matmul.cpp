// One launch for all heads. x and the result are seen with a row for each head of each token.
#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/product.h"

namespace treadle::gpu {
namespace {

Ref row_for_each_head(Ref tokens, int64_t heads) {
  return {tokens.region, tokens.offset, tokens.rows * heads, tokens.columns / heads};
}

// The matrices are views of one tensor, at equal distances. This is all of it from the first to the last.
Ref rows_spanning(Plan& plan, std::span<const ValueId> matrices) {
  Ref rows = plan.value(matrices.front());
  const Address distance = plan.value(matrices.back()).region->address - rows.region->address;
  rows.rows += static_cast<int64_t>(distance) / (rows.columns * rows.element_bytes);
  return rows;
}

}  // namespace

void add_launches(Plan& plan, const Node& node, const HeadwiseMatMul& op) {
  const std::span matrices = std::span(node.inputs).subspan(1);
  const int64_t heads = std::ssize(matrices);
  const ValueInfo& first = plan.graph()[matrices.front()];
  const Stored stack = first.constant ? stored_stack(plan, matrices) : stored(rows_spanning(plan, matrices));
  const int64_t gap = heads > 1 ? (stack.rows() - heads * first.type.rows()) / (heads - 1) : 0;
  add_product(plan, {.a = row_for_each_head(plan.value(node.inputs[0]), heads),
                     .b = stack,
                     .result = row_for_each_head(plan.value(node.outputs[0]), heads),
                     .transpose_b = op.transpose,
                     .parts = {.count = heads, .b_gap = gap}});
}

}  // namespace treadle::gpu
