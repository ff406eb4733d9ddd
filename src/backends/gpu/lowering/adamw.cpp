#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const AdamW& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, AdamW::kName);
}

}  // namespace treadle::gpu
