#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {

void add_launches(Plan& plan, const Node& /*node*/, const Embedding& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, Embedding::kName);
}

void add_launches(Plan& plan, const Node& /*node*/, const EmbeddingGradient& /*op*/) {
  fail("{} has no kernel for {}", plan.traits().id, EmbeddingGradient::kName);
}

}  // namespace treadle::gpu
