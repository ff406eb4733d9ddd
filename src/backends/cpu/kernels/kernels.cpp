#include "backends/cpu/kernels/kernels.h"

#include <fmt/format.h>

namespace treadle::cpu {

void add_kernel(Plan& plan, const Node& node) {
  const bool added = visit_operation(node.op, [&](const auto& op) { add_steps(plan, node, op); });
  require(added, "the cpu device has no kernel for {}", node.op.name());
}

std::string kernel_name(std::string_view name, int64_t rows, int64_t columns) {
  return fmt::format("{} [{} x {}]", name, rows, columns);
}

}  // namespace treadle::cpu
