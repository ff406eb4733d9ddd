// Each tile finds its expert from the assignment's starts, so the host never learns them, and an expert that no token
// chose costs no arithmetic. Tokens are gathered as tiles are staged.
#include "backends/gpu/lowering/few_rows.h"
#include "backends/gpu/lowering/gather_rows.h"
#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/product.h"

namespace treadle::gpu {
namespace {

Parts expert_parts(Plan& plan, const Node& node, Parts::Division division) {
  const Ref starts = plan.value(node.inputs[0]);
  return {.division = division, .count = starts.size() - 1, .starts = starts};
}

}  // namespace

void add_launches(Plan& plan, const Node& node, const GroupedLinear& op) {
  if (has_few_rows(plan, node, op)) return add_few_rows_product(plan, node, op);
  const Ref token_rows = plan.value(node.inputs[2]);
  const Ref y = plan.value(node.outputs[0]);
  const Ref row_sums = op.to_tokens ? plan.temporary(token_rows.size(), y.columns) : Ref{};
  Parts parts = expert_parts(plan, node, Parts::kRowRanges);
  if (!op.to_tokens) {
    parts.a_picks = plan.value(node.inputs[1]);
    parts.clears_spare_rows = true;
  }
  for (size_t stack = 0; stack < op.stacks; ++stack) {
    if (!plan.is_needed(node.outputs[op.output_of(stack)])) continue;
    add_product(plan, {.a = node.inputs[op.input_of(stack)],
                       .b = node.inputs[GroupedLinear::kFirstStack + stack],
                       .result = op.to_tokens ? row_sums : plan.value(node.outputs[stack]),
                       .transpose_b = !op.transposed,
                       .addend = stack > 0 ? row_sums : Ref{},
                       .parts = parts});
  }
  if (op.to_tokens) add_gathered_rows(plan, row_sums, token_rows, y);
}

void add_launches(Plan& plan, const Node& node, const StackGradient& op) {
  const Ref gradient = plan.value(node.outputs[0]);
  Parts parts = expert_parts(plan, node, Parts::kDepthRanges);
  (op.a_by_token ? parts.a_picks : parts.b_picks) = plan.value(node.inputs[1]);
  add_product(plan, {.a = node.inputs[2],
                     .b = node.inputs[3],
                     .result = gradient,
                     .transpose_a = true,
                     .addend = node.accumulates ? gradient : Ref{},
                     .parts = parts});
}

}  // namespace treadle::gpu
