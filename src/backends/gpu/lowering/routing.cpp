#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const Route& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, Route::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const RouteGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, RouteGradient::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const RouterLogits& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, RouterLogits::kName);
}

}  // namespace treadle::gpu
