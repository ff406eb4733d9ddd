// The runs become a table of what each column of the outputs gathers, so no two threads write the same place.
#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/teams.h"

namespace treadle::gpu {
namespace {

// As in move_columns.kernel.
constexpr size_t kMovedMatrices = 8;
constexpr int64_t kMovedRows = 4;

// Those of a node's inputs or outputs that one launch takes.
struct MovedMatrices {
  MovedMatrices(Plan& plan, std::span<const ValueId> all, size_t first_index) : first(first_index) {
    for (const ValueId id : all.subspan(first, std::min(kMovedMatrices, all.size() - first))) {
      buffers.push_back(plan.value(id));
      widths.push_back(buffers.back().columns);
      aligned &= buffers.back().rows_are_aligned(kQuadBytes);
    }
  }

  bool has(size_t matrix) const { return matrix >= first && matrix < first + buffers.size(); }

  size_t first;
  std::vector<Ref> buffers;
  std::vector<uint32_t> widths;
  bool aligned = true;
};

int32_t moved_place(size_t matrix, int64_t column) { return static_cast<int32_t>(kMovedMatrices * column + matrix); }

void launch_moves(Plan& plan, const MoveColumns& op, const MovedMatrices& inputs, const MovedMatrices& outputs) {
  const bool wide = inputs.aligned && outputs.aligned && std::ranges::all_of(op.runs, [](const MoveColumns::Run& run) {
                      return (run.from.column | run.to.column | run.count) % 4 == 0;
                    });
  const int64_t unit_width = wide ? 4 : 1;
  std::vector<int32_t> places;
  std::vector<int64_t> first_units;
  for (size_t matrix = 0; matrix < outputs.buffers.size(); ++matrix) {
    first_units.push_back(std::ssize(places));
    for (int64_t column = 0; column < outputs.widths[matrix]; column += unit_width) {
      places.push_back(moved_place(matrix, column));
    }
  }
  const int64_t units = std::ssize(places);
  std::vector<int64_t> depths(units);
  for (const auto& [from, to, count] : op.runs) {
    if (!inputs.has(from.matrix) || !outputs.has(to.matrix)) continue;
    for (int64_t i = 0; i < count; i += unit_width) {
      const int64_t unit = first_units[to.matrix - outputs.first] + (to.column + i) / unit_width;
      const int64_t level = ++depths[unit];
      places.resize(std::max(std::ssize(places), (level + 1) * units), -1);
      places[level * units + unit] = moved_place(from.matrix - inputs.first, from.column + i);
    }
  }
  const int64_t rows = outputs.buffers[0].rows;
  plan.launch("move_columns", ceil_div(rows, kMovedRows) * ceil_div(units, kStreamingThreads),
              {{"inputs", inputs.buffers},
               {"outputs", outputs.buffers},
               {"input_widths", inputs.widths},
               {"output_widths", outputs.widths},
               {"places", plan.integers(places)},
               {"units", units},
               {"depth", std::ranges::max(depths)},
               {"rows", rows},
               {"wide", wide},
               {"accumulate", inputs.first > 0}});
}

}  // namespace

void add_launches(Plan& plan, const Node& node, const MoveColumns& op) {
  for (size_t output = 0; output < node.outputs.size(); output += kMovedMatrices) {
    for (size_t input = 0; input < node.inputs.size(); input += kMovedMatrices) {
      launch_moves(plan, op, {plan, node.inputs, input}, {plan, node.outputs, output});
    }
  }
}

}  // namespace treadle::gpu
