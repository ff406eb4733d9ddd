#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_steps(Plan& plan, const Node& node, const RmsNorm& op) {
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> gain = plan.value(node.inputs[1]);
  const Ref<float> y = plan.value(node.outputs[0]);
  plan.add_by_rows({kernel_name(RmsNorm::kName, x.rows, x.columns), {x.region, gain.region}, {y.region}}, x.rows,
                   x.columns, [=, &simd = plan.simd()](Range rows) {
                     simd.rms_norm((*x).row_block(rows.first, rows.count), gain.data(), op.epsilon,
                                   (*y).row_block(rows.first, rows.count));
                   });
}

void add_steps(Plan& plan, const Node& node, const RmsNormGradient& op) {
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> gain = plan.value(node.inputs[1]);
  const Ref<float> dy = plan.value(node.inputs[2]);
  const bool adds = node.inputs.size() > 3;
  const Ref<float> addend = adds ? plan.value(node.inputs[3]) : x;
  const Ref<float> dx = plan.value(node.outputs[0]);
  const int64_t task_rows = rows_per_task(x.columns);
  const Ref<float> partials = plan.temporary(ceil_div(x.rows, task_rows), x.columns);
  plan.add_by_rows({kernel_name(RmsNormGradient::kName, x.rows, x.columns),
                    {x.region, gain.region, dy.region, addend.region},
                    {dx.region, partials.region}},
                   x.rows, x.columns, [=, &simd = plan.simd()](Range rows) {
                     const auto part = [&](Ref<float> all) { return (*all).row_block(rows.first, rows.count); };
                     float* dgain = (*partials).row(rows.first / task_rows);
                     std::fill_n(dgain, x.columns, 0.0F);
                     simd.rms_norm_gradient(part(x), gain.data(), part(dy), op.epsilon, part(dx), dgain);
                     float* sum = part(dx).data;
                     if (adds) simd.apply(Opcode::kAdd, sum, part(addend).data, sum, rows.count * x.columns);
                   });
  add_ordered_sum(plan, partials, plan.value(node.outputs[1]), node.accumulates);
}

}  // namespace treadle::cpu
