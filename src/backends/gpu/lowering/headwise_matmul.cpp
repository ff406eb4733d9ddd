#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const HeadwiseMatMul& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, HeadwiseMatMul::kName);
}

}  // namespace treadle::gpu
