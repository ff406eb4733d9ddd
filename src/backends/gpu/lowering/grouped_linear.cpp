#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const GroupedLinear& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, GroupedLinear::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const StackGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, StackGradient::kName);
}

}  // namespace treadle::gpu
