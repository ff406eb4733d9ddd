#include <cmath>

#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_steps(Plan& plan, const Node& node, const RopeTurns& op) {
  constexpr int64_t kSineCost = 16;  // In floats of a memory-bound step.
  const Ref<int32_t> positions = plan.value<int32_t>(node.inputs[0]);
  const Ref<float> frequencies = plan.value(node.inputs[1]);
  const Ref<float> turns = plan.value(node.outputs[0]);
  const int64_t pairs = frequencies.size();
  plan.add_by_rows({kernel_name(RopeTurns::kName, turns.rows, turns.columns),
                    {positions.region, frequencies.region},
                    {turns.region}},
                   turns.rows, turns.columns * kSineCost, [=](Range rows) {
                     for (int64_t token = rows.first; token < rows.end(); ++token) {
                       for (int64_t i = 0; i < pairs; ++i) {
                         const float angle = static_cast<float>(positions.data()[token]) * frequencies.data()[i];
                         (*turns)(token, i) = op.magnitude * std::cos(angle);
                         (*turns)(token, pairs + i) = op.magnitude * std::sin(angle);
                       }
                     }
                   });
}

void add_steps(Plan& plan, const Node& node, const Rope& op) {
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> turns = plan.value(node.inputs[1]);
  const Ref<float> y = plan.value(node.outputs[0]);
  const int64_t heads = x.columns / op.head_dim;
  plan.add_by_rows({kernel_name(Rope::kName, x.rows, x.columns), {x.region, turns.region}, {y.region}}, x.rows,
                   x.columns, [=, &simd = plan.simd()](Range rows) {
                     for (int64_t token = rows.first; token < rows.end(); ++token) {
                       simd.rope({(*x).row(token), heads, op.head_dim}, (*turns).row(token), turns.columns / 2,
                                 op.reverse ? -1 : 1, {(*y).row(token), heads, op.head_dim});
                     }
                   });
}

}  // namespace treadle::cpu
