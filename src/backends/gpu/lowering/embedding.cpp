#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/stored.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& node, const Embedding& /*op*/) {
  constexpr int64_t kThreads = 128;
  // Only the operands of products may be rounded, so a float32 table is read as it is.
  const ValueId id = node.inputs[0];
  const Stored table = plan.graph()[id].type.dtype == DType::kF32 ? stored(plan.value(id)) : stored(plan, id);
  const Ref y = plan.value(node.outputs[0]);
  const int64_t pieces = y.rows * ceil_div(y.columns, 8);
  plan.launch("embedding", ceil_div(pieces, kThreads),
              with_form(table.form, {{"table", table.data},
                                     {"ids", plan.value(node.inputs[1])},
                                     {"y", y},
                                     {"table_rows", table.rows()},
                                     {"pieces", pieces},
                                     {"y_is_aligned", y.rows_are_aligned(16)}}));
}

void add_launches(Plan& plan, const Node& /*node*/, const EmbeddingGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, EmbeddingGradient::kName);
}

}  // namespace treadle::gpu
