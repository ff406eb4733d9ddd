#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/stable_sort.h"
#include "backends/gpu/lowering/stored.h"
#include "backends/gpu/lowering/sum.h"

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

// embedding_runs.inc has the method.
void add_launches(Plan& plan, const Node& node, const EmbeddingGradient& op) {
  constexpr int64_t kChunkTokens = 32;
  constexpr int64_t kStripColumns = 128;
  constexpr int64_t kGroupStrips = 4;
  const Ref dy = plan.value(node.inputs[0]);
  const Ref table = plan.value(node.outputs[0]);
  if (!node.accumulates) add_clear(plan, table);
  const int64_t chunks = ceil_div(dy.rows, kChunkTokens);
  const int64_t strips = ceil_div(dy.columns, kStripColumns);
  std::vector<Argument> arguments = with_sorted(add_stable_sort(plan, plan.value(node.inputs[1]), op.table_rows),
                                                {{"table", table},
                                                 {"carries", plan.temporary(chunks, strips * kStripColumns)},
                                                 {"table_rows", op.table_rows},
                                                 {"width", dy.columns},
                                                 {"strips", strips},
                                                 {"aligned", dy.rows_are_aligned(16) && table.rows_are_aligned(16)},
                                                 {"dy", dy}});
  plan.launch("embedding_gradient", ceil_div(chunks * strips, kGroupStrips), arguments);
  std::erase_if(arguments, [](const Argument& argument) { return argument.name == "dy"; });
  plan.launch("embedding_carries", (chunks - 1) * strips, arguments);
}

}  // namespace treadle::gpu
