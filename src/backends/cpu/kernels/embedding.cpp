#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_steps(Plan& plan, const Node& node, const Embedding& /*op*/) {
  // A constant table is read where it lies: few of its rows are ever needed.
  const ValueInfo& info = plan.graph()[node.inputs[0]];
  const Ref<float> table = info.constant ? Ref<float>{} : plan.value(node.inputs[0]);
  const Ref<int32_t> ids = plan.value<int32_t>(node.inputs[1]);
  const Ref<float> y = plan.value(node.outputs[0]);
  plan.add_by_rows({kernel_name(Embedding::kName, y.rows, y.columns), {table.region, ids.region}, {y.region}}, y.rows,
                   y.columns, [=, constant = info.constant, table_rows = info.type.rows()](Range rows) {
                     for (int64_t token = rows.first; token < rows.end(); ++token) {
                       const int64_t id = ids.data()[token];
                       const std::span<float> out((*y).row(token), y.columns);
                       if (id < 0 || id >= table_rows) {
                         std::ranges::fill(out, 0.0F);
                       } else if (constant) {
                         constant->read(id * y.columns, out);
                       } else {
                         std::copy_n((*table).row(id), y.columns, out.data());
                       }
                     }
                   });
}

// Each row of the table belongs to one task, which adds to it in the tokens' order.
void add_steps(Plan& plan, const Node& node, const EmbeddingGradient& op) {
  const Ref<float> dy = plan.value(node.inputs[0]);
  const Ref<int32_t> ids = plan.value<int32_t>(node.inputs[1]);
  const Ref<float> table = plan.value(node.outputs[0]);
  if (!node.accumulates) plan.clear(table);
  const int64_t tasks = std::min(plan.threads(), ceil_div(dy.size(), kTaskFloats));
  plan.add({.kernel = kernel_name(EmbeddingGradient::kName, dy.rows, dy.columns),
            .reads = {dy.region, ids.region},
            .writes = {table.region},
            .tasks = tasks,
            .run = [=, &simd = plan.simd()](int64_t task, std::byte* /*scratch*/) {
              for (int64_t token = 0; token < dy.rows; ++token) {
                const int64_t id = ids.data()[token];
                if (id < 0 || id >= op.table_rows || id % tasks != task) continue;
                simd.apply(Opcode::kAdd, (*table).row(id), (*dy).row(token), (*table).row(id), dy.columns);
              }
            }});
}

}  // namespace treadle::cpu
