#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const MatMul& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, MatMul::kName);
}

}  // namespace treadle::gpu
