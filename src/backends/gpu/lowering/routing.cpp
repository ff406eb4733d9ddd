#include <algorithm>
#include <utility>

#include "backends/gpu/lowering/few_rows.h"
#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/stable_sort.h"

namespace treadle::gpu {
namespace {

constexpr int64_t kRouteThreads = 128;

// `arguments`, and those of route_scores.inc.
std::vector<Argument> with_scores(const Route& op, Ref logits, Ref steering, std::vector<Argument> arguments) {
  arguments.insert(arguments.end(), {{"logits", logits},
                                     {"steering", steering},
                                     {"tokens", logits.rows},
                                     {"experts", logits.columns},
                                     {"chosen", op.chosen},
                                     {"softmax", op.routing == Routing::kSoftmax},
                                     {"renormalise", op.renormalise},
                                     {"scale", op.scale},
                                     {"epsilon", Route::kEpsilon}});
  return arguments;
}

// `arguments`, and those of route_results.inc.
std::vector<Argument> with_route_results(Plan& plan, const Node& node, std::vector<Argument> arguments) {
  for (size_t i = 0; const std::string_view name : {"weights", "starts", "row_tokens", "token_rows", "loads"}) {
    arguments.emplace_back(name, plan.value(node.outputs[i++]));
  }
  return arguments;
}

int64_t groups_for_a_subgroup_each(const Plan& plan, int64_t tokens) {
  return ceil_div(tokens, kRouteThreads / plan.traits().lanes);
}

}  // namespace

void add_launches(Plan& plan, const Node& node, const RouterLogits& /*op*/) {
  add_few_rows_product(plan,
                       {plan.value(node.inputs[0]), stored(plan.value(node.inputs[1])), plan.value(node.outputs[0])});
}

void add_launches(Plan& plan, const Node& node, const Route& op) {
  const Ref logits = plan.value(node.inputs[0]);
  const Ref sequences = plan.value(node.inputs[1]);
  const Ref bias = op.routing == Routing::kBiasedSigmoid ? plan.value(node.inputs[2]) : Ref{};
  const Ref choices = plan.temporary(logits.rows, op.chosen);
  const Ref choice_weights = plan.temporary(logits.rows, op.chosen);
  const std::vector<Argument> choosing = with_scores(op, logits, bias,
                                                     {{"sequences", sequences},
                                                      {"sequence_capacity", sequences.rows},
                                                      {"choices", choices},
                                                      {"choice_weights", choice_weights}});
  // A few turns for each subgroup of one group should cost no more than four more launches.
  constexpr int64_t kMostTokensInOneGroup = 32;
  constexpr int64_t kMostChoicesInOneGroup = 256;
  if (logits.rows <= kMostTokensInOneGroup && choices.size() <= kMostChoicesInOneGroup) {
    return plan.launch("route_few", 1, with_route_results(plan, node, choosing));
  }
  plan.launch("route_choose", groups_for_a_subgroup_each(plan, logits.rows), choosing);
  const Sorted sorted = add_stable_sort(plan, choices, logits.columns);
  plan.launch("route_assign", ceil_div(std::max(choices.size(), logits.columns), kRouteThreads),
              with_route_results(plan, node,
                                 with_sorted(sorted, {{"experts", logits.columns},
                                                      {"chosen", op.chosen},
                                                      {"choice_weights", choice_weights}})));
}

void add_launches(Plan& plan, const Node& node, const RouteGradient& op) {
  const Ref logits = plan.value(node.inputs[0]);
  const bool steered = node.inputs.size() > 4;
  plan.launch("route_gradient", groups_for_a_subgroup_each(plan, logits.rows),
              with_scores(op.route, logits, steered ? plan.value(node.inputs[4]) : Ref{},
                          {{"dweights", plan.value(node.inputs[1])},
                           {"starts", plan.value(node.inputs[2])},
                           {"token_rows", plan.value(node.inputs[3])},
                           {"dlogits", plan.value(node.outputs[0])},
                           {"steered", steered}}));
}

}  // namespace treadle::gpu
