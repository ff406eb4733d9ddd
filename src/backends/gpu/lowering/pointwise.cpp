#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const Pointwise& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, Pointwise::kName);
}

}  // namespace treadle::gpu
