#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const MoveColumns& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, MoveColumns::kName);
}

}  // namespace treadle::gpu
