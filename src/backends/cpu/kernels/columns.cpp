#include <numeric>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {
namespace {

// Whether every column of every output comes from exactly one run.
bool only_copies(const MoveColumns& op) {
  std::vector<std::vector<int>> writes;
  writes.reserve(op.widths.size());
  for (const int64_t width : op.widths) writes.emplace_back(width);
  for (const auto& [from, to, count] : op.runs) {
    for (int& column : std::span(writes[to.matrix]).subspan(to.column, count)) ++column;
  }
  return std::ranges::all_of(writes, [](const auto& row) { return std::ranges::count(row, 1) == std::ssize(row); });
}

}  // namespace

void add_steps(Plan& plan, const Node& node, const MoveColumns& op) {
  const std::vector<Ref<float>> inputs = plan.values(node.inputs);
  const std::vector<Ref<float>> outputs = plan.values(node.outputs);
  const int64_t width = std::accumulate(op.widths.begin(), op.widths.end(), int64_t{0});
  const bool copies = only_copies(op);
  plan.add_by_rows({kernel_name(MoveColumns::kName, inputs[0].rows, width), regions_of(inputs), regions_of(outputs)},
                   inputs[0].rows, width, [=, &simd = plan.simd()](Range rows) {
                     for (int64_t row = rows.first; row < rows.end(); ++row) {
                       for (size_t i = 0; !copies && i < outputs.size(); ++i) clear((*outputs[i]).row_block(row, 1));
                       for (const auto& [from, to, count] : op.runs) {
                         const float* in = &(*inputs[from.matrix])(row, from.column);
                         float* out = &(*outputs[to.matrix])(row, to.column);
                         copies ? simd.scale(in, 1, out, count) : simd.apply(Opcode::kAdd, out, in, out, count);
                       }
                     }
                   });
}

}  // namespace treadle::cpu
