#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const CacheWrite& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, CacheWrite::kName);
}

}  // namespace treadle::gpu
