// The gradient counts as twice the forward pass's work, whatever products a kernel computes again.
#include <algorithm>
#include <utility>

#include "backends/gpu/lowering/attention_call.h"
#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {
namespace {

// The inputs of every kernel for the gradient.
std::vector<Argument> prepare_attention_operands(const AttentionCall& call, const Node& node, bool rounds) {
  constexpr int64_t kGroupQueries = 32;
  Plan& plan = call.plan;
  const Ref dy = plan.value(node.inputs[6]);
  const Ref y = plan.value(node.inputs[4]);
  const bool in_place = call.can_read_in_place(call.q) && call.can_read_in_place(dy);
  const Ref rounded_dy = rounds && !in_place ? call.room_for_rounded(call.form.heads, call.value_dim) : Ref{};
  const Ref statistics = plan.temporary(call.q.rows * call.form.heads, 4);
  plan.launch("attention_statistics", ceil_div(statistics.rows, kGroupQueries),
              {{"y", y},
               {"narrow_y", y.is_narrow()},
               {"narrow_dy", dy.is_narrow()},
               {"log_sums", plan.value(node.inputs[5])},
               {"dy", dy},
               {"statistics", statistics},
               {"rounded_dy", rounded_dy},
               {"aligned", call.aligned},
               {"tokens", call.q.rows},
               {"kv_heads", call.form.kv_heads},
               {"sharing_heads", call.sharing_heads},
               {"value_dim", call.value_dim},
               {"rounds", static_cast<bool>(rounded_dy)}});
  std::vector<Argument> operands = rounds ? call.rounded_operands(node, in_place)
                                          : std::vector<Argument>{{"q", call.q}, {"k", call.k}, {"v", call.v}};
  operands.insert(operands.end(), {{"dy", rounded_dy ? rounded_dy : dy}, {"statistics", statistics}});
  return operands;
}

void add_attention_gradient_by_input(const AttentionCall& call, const Node& node) {
  const std::vector<Argument> operands = prepare_attention_operands(call, node, true);
  for (const int input : {1, 2, 0}) {
    const int64_t columns = input == 2 ? call.value_dim : call.key_dim;
    std::vector<Argument> arguments = operands;
    arguments.insert(arguments.end(), {{"kInput", input},
                                       {"kSlabs", cooperative_slabs(columns)},
                                       {"gradient", call.plan.value(node.outputs[input])}});
    call.launch_tiles("attention_gradient_cooperative", {64, ceil_div(columns, 256), input != 0}, std::move(arguments),
                      call.work(2.0 / 3));
  }
}

// On tensor cores if `mma_width` is not zero.
void add_attention_gradient_by_side(const AttentionCall& call, const Node& node, int64_t mma_width) {
  const bool rounds = mma_width > 0;
  const std::vector<Argument> operands = prepare_attention_operands(call, node, rounds);
  for (const bool owns_keys : {true, false}) {
    const int64_t columns = owns_keys ? std::max(call.key_dim, call.value_dim) : call.key_dim;
    const bool holds_all_columns = rounds && (!owns_keys || mma_width < 256);
    const Ref d_owned = call.plan.value(node.outputs[owns_keys ? 1 : 0]);
    const Ref dv = owns_keys ? call.plan.value(node.outputs[2]) : Ref{};
    std::vector<Argument> arguments = operands;
    if (rounds)
      arguments.insert(arguments.end(), {{"narrow_d_owned", d_owned.is_narrow()}, {"narrow_dv", dv.is_narrow()}});
    arguments.insert(arguments.end(),
                     {rounds ? Argument{"kKeyWidth", mma_width} : Argument{"kFours", columns <= 64 ? 1 : 2},
                      {"kOwnsKeys", owns_keys},
                      {"d_owned", d_owned},
                      {"dv", dv}});
    call.launch_tiles(rounds ? "attention_gradient_mma" : "attention_gradient",
                      {64, holds_all_columns ? 1 : ceil_div(columns, 128), owns_keys}, std::move(arguments),
                      call.work(1));
  }
}

}  // namespace

void add_launches(Plan& plan, const Node& node, const AttentionGradient& op) {
  const AttentionCall call(plan, node, op.forward, {});
  const bool may_round = plan.precision() != Precision::kF32;
  if (may_round && plan.has_kernel("attention_gradient_cooperative"))
    return add_attention_gradient_by_input(call, node);
  add_attention_gradient_by_side(
      call, node,
      may_round && plan.has_kernel("attention_gradient_mma") ? mma_key_width(call.key_dim, call.value_dim) : 0);
}

}  // namespace treadle::gpu
