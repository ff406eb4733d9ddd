#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const ShortConvolution& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, ShortConvolution::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const TapsGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, TapsGradient::kName);
}

}  // namespace treadle::gpu
