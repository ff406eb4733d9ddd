#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const Scan& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, Scan::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const ScanGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, ScanGradient::kName);
}

}  // namespace treadle::gpu
