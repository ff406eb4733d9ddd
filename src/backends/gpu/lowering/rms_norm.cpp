#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/product_operand.h"
#include "backends/gpu/lowering/sum.h"
#include "backends/gpu/lowering/teams.h"

namespace treadle::gpu {
namespace {

// A small team has more loads in flight and sums with fewer barriers, but few rows need every thread that they can use.
int64_t norm_team(const Plan& plan, const Ref& x) {
  constexpr int64_t kHeld = 4;  // As in rms_norm.inc.
  const bool many = x.size() >= 4 * kHeld * kStreamingThreads * plan.traits().cores;
  return std::min(kStreamingThreads, team_for(x.columns, many ? kHeld : 1));
}

}  // namespace

void add_launches(Plan& plan, const Node& node, const RmsNorm& op) {
  const Ref x = plan.value(node.inputs[0]);
  const Ref gain = plan.value(node.inputs[1]);
  const Ref y = plan.value(node.outputs[0]);
  const int64_t team = norm_team(plan, x);
  plan.launch("rms_norm", ceil_div(x.rows * team, kStreamingThreads),
              {{"x", x},
               {"gain", gain},
               {"y", y},
               {"narrow_y", y.is_narrow()},
               {"rows", x.rows},
               {"width", x.columns},
               {"team", team},
               {"epsilon", op.epsilon},
               {"kWide", x.columns % 4 == 0 && has_wide_rows({x, gain, y}, x.columns)}});
}

void add_launches(Plan& plan, const Node& node, const RmsNormGradient& op) {
  const Ref x = plan.value(node.inputs[0]);
  const Ref gain = plan.value(node.inputs[1]);
  const Ref dy = plan.value(node.inputs[2]);
  const Ref addend = node.inputs.size() > 3 ? plan.value(node.inputs[3]) : Ref{};
  const Ref dx = plan.value(node.outputs[0]);
  const Ref dx_copy = narrow_copy_to_fill(plan, node.outputs[0]);
  const int64_t team = norm_team(plan, x);
  // Its registers let only half the usual number of groups run at once.
  const int64_t pass_rows = rows_in_a_pass(x.rows, groups_to_fill(plan) / 2 * kStreamingThreads / team);
  const Ref shares = plan.temporary(pass_rows, x.columns);
  plan.launch("rms_norm_gradient", ceil_div(pass_rows * team, kStreamingThreads),
              {{"x", x},
               {"gain", gain},
               {"dy", dy},
               {"kNarrowDy", dy.is_narrow()},
               {"addend", addend},
               {"has_addend", static_cast<bool>(addend)},
               {"dx", dx},
               {"dx_copy", dx_copy},
               {"has_copy", static_cast<bool>(dx_copy)},
               {"shares", shares},
               {"rows", x.rows},
               {"pass_rows", pass_rows},
               {"width", x.columns},
               {"team", team},
               {"epsilon", op.epsilon},
               {"kWide", x.columns % 4 == 0 && has_wide_rows({x, gain, dy, addend, dx}, x.columns)}});
  add_column_sums(plan, shares, plan.value(node.outputs[1]), node.accumulates);
}

}  // namespace treadle::gpu
