#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const Rope& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, Rope::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const RopeTurns& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, RopeTurns::kName);
}

}  // namespace treadle::gpu
