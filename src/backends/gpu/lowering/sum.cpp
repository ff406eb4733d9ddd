#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const Sum& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, Sum::kName);
}

}  // namespace treadle::gpu
