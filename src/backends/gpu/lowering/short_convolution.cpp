#include <algorithm>

#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/sum.h"

namespace treadle::gpu {
namespace {

constexpr int64_t kConvolvedChannels = 128;  // By a group of either kernel.

}  // namespace

void add_launches(Plan& plan, const Node& node, const ShortConvolution& op) {
  constexpr int64_t kSpan = 16;
  const Ref x = plan.value(node.inputs[0]);
  const Ref taps = plan.value(node.inputs[1]);
  const Ref table = plan.value(node.inputs[2]);
  const Ref state = node.inputs.size() > 3 ? plan.value(node.inputs[3]) : Ref{};
  const int64_t openings = std::min(state.rows, table.rows);
  plan.launch("short_convolution", (openings + ceil_div(x.rows, kSpan)) * ceil_div(x.columns, kConvolvedChannels),
              {{"sequences", table},
               {"sequence_capacity", table.rows},
               {"x", x},
               {"taps", taps},
               {"y", plan.value(node.outputs[0])},
               {"histories", state},
               {"tokens", x.rows},
               {"width", x.columns},
               {"tap_count", taps.rows},
               {"openings", openings},
               {"reverse", op.reverse}});
}

void add_launches(Plan& plan, const Node& node, const TapsGradient& op) {
  constexpr int64_t kSpan = 64;
  const Ref x = plan.value(node.inputs[0]);
  const Ref table = plan.value(node.inputs[2]);
  const Ref partials = plan.temporary(ceil_div(x.rows, kSpan), op.length * x.columns);
  plan.launch("taps_gradient", partials.rows * ceil_div(x.columns, kConvolvedChannels),
              {{"sequences", table},
               {"sequence_capacity", table.rows},
               {"x", x},
               {"dy", plan.value(node.inputs[1])},
               {"partials", partials},
               {"width", x.columns},
               {"tap_count", op.length}});
  add_column_sums(plan, partials, plan.value(node.outputs[0]), node.accumulates);
}

}  // namespace treadle::gpu
