#include "layers/experts.h"

#include "ops/grouped_linear.h"
#include "ops/pointwise.h"

namespace treadle {
namespace {

Routes choose_experts(const Scope& scope, const ExpertsConfig& config, const Batch& batch, Value x) {
  const Value logits = router_logits(x, scope.parameter("weight", {config.count, x.columns()}, Role::kThinMatrix));
  const Value bias = config.routing == Routing::kBiasedSigmoid
                         ? scope.parameter("e_score_correction_bias", {config.count}, Role::kBias, {.rate = 0})
                         : Value{};
  const Balance balance = scope.balance({config.count, bias, config.balancing_loss});
  const Routes routes = route({config.chosen, config.routing, config.renormalise, config.scale}, logits,
                              batch.sequences, bias ? bias : balance.prices);
  if (balance.load) accumulate(balance.load, routes.load);
  return routes;
}

}  // namespace

Value experts(const Scope& scope, const ExpertsConfig& config, const Batch& batch, Value x) {
  const Routes routes = choose_experts(scope / "gate", config, batch, x);
  const auto stack = [&](std::string_view name, int64_t out, int64_t in, Role role) {
    return (scope / "experts" / name).parameter("weight", {config.count, out, in}, role);
  };
  const Value gate = stack("gate_proj", config.hidden_width, x.columns(), Role::kMatrix);
  const Value up = stack("up_proj", config.hidden_width, x.columns(), Role::kMatrix);
  const Value down = stack("down_proj", x.columns(), config.hidden_width, Role::kOutputMatrix);

  // Weighing before the last product is the same as after it, and the backward pass then needs no expert's result.
  const Values hidden = linear_to_rows(routes.assignment, x, {gate, up});
  return linear_to_tokens(routes.assignment, activate(config.activation, hidden[0]) * hidden[1] * routes.weights, down);
}

}  // namespace treadle
