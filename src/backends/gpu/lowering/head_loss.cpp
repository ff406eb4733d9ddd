#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const HeadLoss& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, HeadLoss::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const HeadLossGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, HeadLossGradient::kName);
}

}  // namespace treadle::gpu
