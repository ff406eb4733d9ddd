#include "backends/cpu/kernels/kernels.h"

#include <fmt/format.h>

namespace treadle::cpu {
namespace {

template <class... Ops>
bool add_one_of(Plan& plan, const Node& node) {
  const auto add = [&](const auto* op) {
    if (op != nullptr) add_steps(plan, node, *op);
    return op != nullptr;
  };
  return (add(node.op.as<Ops>()) || ...);
}

}  // namespace

void add_kernel(Plan& plan, const Node& node) {
  const bool added =
      add_one_of<AdamW, Attention, AttentionGradient, CacheWrite, Embedding, EmbeddingGradient, GroupedLinear, HeadLoss,
                 HeadLossGradient, HeadwiseMatMul, MatMul, MoveColumns, Pointwise, RmsNorm, RmsNormGradient, Rope,
                 RopeTurns, Route, RouteGradient, RouterLogits, Scan, ScanGradient, ShortConvolution, StackGradient,
                 Sum, TapsGradient>(plan, node);
  require(added, "the cpu device has no kernel for {}", node.op.name());
}

std::string kernel_name(std::string_view name, int64_t rows, int64_t columns) {
  return fmt::format("{} [{} x {}]", name, rows, columns);
}

}  // namespace treadle::cpu
