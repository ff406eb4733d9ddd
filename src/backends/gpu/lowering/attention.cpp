#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const Attention& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, Attention::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const AttentionGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, AttentionGradient::kName);
}

}  // namespace treadle::gpu
