#include "backends/gpu/lowering/pointwise_launch.h"

#include "backends/gpu/lowering/sum.h"
#include "backends/gpu/lowering/teams.h"

namespace treadle::gpu {
namespace {

constexpr int64_t kLeastFormulaRoom = 6;
constexpr int64_t kMostFormulaThreads = 1 << 30;  // Their numbers and columns are ints.

// As pointwise.kernel names them.
struct FormulaLayout {
  int64_t rows;
  int64_t width;
  int64_t segment_width;
  int64_t quads;
  int64_t team;
  int64_t pass_rows;

  int64_t segments() const { return width / segment_width; }
  int64_t row_threads() const { return segments() * team; }
  // Of a buffer that has every element.
  uint32_t form_of(const Ref& buffer) const {
    if (buffer.is_narrow()) return bytecode::kReadNarrow;
    return has_wide_rows({buffer}, segment_width) ? bytecode::kReadWide : bytecode::kReadUnaligned;
  }
};

FormulaLayout lay_out_formula(const Plan& plan, const FormulaCode& code, std::span<const StoredTerm> stored,
                              const TensorType& whole) {
  FormulaLayout layout{.rows = whole.rows(), .width = whole.columns()};
  // If nothing depends on the column, all is one row, whose quads are aligned whatever the width.
  const bool ignores_columns =
      code.group == 0 && code.column_sums == 0 && std::ranges::all_of(code.inputs, [&](Term term) {
        return stored[term].buffer.size() == whole.size() || stored[term].buffer.size() == 1;
      });
  if (ignores_columns && whole.size() <= kMostFormulaThreads) layout = {.rows = 1, .width = whole.size()};

  layout.segment_width = code.group == 0 ? layout.width : code.group;
  // A formula of few inputs needs a second quad to keep enough loads in flight, and it halves the interpreting.
  const bool doubled = code.registers <= kLeastFormulaRoom && layout.segment_width > 4 &&
                       whole.size() >= 8 * kStreamingThreads * groups_to_fill(plan);
  layout.quads = std::max<int64_t>(code.least_quads(), doubled ? 2 : 1);
  layout.team = code.group == 0 ? ceil_div(layout.width, 4 * layout.quads) : team_for(code.group, layout.quads);
  const int64_t threads = code.column_sums > 0 ? groups_to_fill(plan) * kStreamingThreads : kMostFormulaThreads;
  layout.pass_rows = rows_in_a_pass(layout.rows, threads / layout.row_threads());
  return layout;
}

struct FormulaInputs {
  std::vector<Ref> buffers;
  std::vector<uint32_t> reads;
  std::vector<uint32_t> strides;
  std::vector<uint32_t> repeats;
  std::vector<uint32_t> periods;

  void add(const StoredTerm& input, const FormulaLayout& layout) {
    const int64_t size = input.buffer.size();
    const int64_t shared = size == 1 ? layout.width : input.repeats;
    const bool has_rows = size * shared == layout.rows * layout.width;
    const int64_t period = has_rows ? layout.width / shared : size;
    const bool quads_line_up = layout.segment_width % 4 == 0 || layout.segments() == 1;
    uint32_t read = bytecode::kReadScattered;
    if (period == layout.width) {
      read = layout.form_of(input.buffer);
    } else if (shared % layout.segment_width == 0 || (shared % 4 == 0 && quads_line_up)) {
      read = bytecode::kReadShared;
    } else if (shared == 1 && period % 4 == 0 && quads_line_up && input.buffer.starts_aligned(kQuadBytes)) {
      read = bytecode::kReadPeriodic;
    }
    buffers.push_back(input.buffer);
    reads.push_back(read);
    strides.push_back(has_rows ? period * input.buffer.element_bytes / 4 : 0);
    repeats.push_back(shared);
    periods.push_back(period);
  }
};

std::vector<uint32_t> with_store_forms(const FormulaCode& code, const FormulaLayout& layout) {
  std::vector<uint32_t> instructions = code.instructions;
  for (uint32_t& instruction : instructions) {
    const bool stores = (instruction & 255) == bytecode::kDoStore;
    if (stores) instruction |= layout.form_of(code.outputs[instruction >> 8 & 255].output) << 24;
  }
  return instructions;
}

}  // namespace

void launch_formula(Plan& plan, const FormulaCode& code, std::span<const StoredTerm> stored, const TensorType& whole) {
  const FormulaLayout layout = lay_out_formula(plan, code, stored, whole);
  FormulaInputs inputs;
  for (const Term term : code.inputs) inputs.add(stored[term], layout);
  std::vector<Ref> outputs;
  outputs.reserve(code.outputs.size());
  for (const FormulaStep& step : code.outputs) {
    outputs.push_back(step.kind == FormulaStep::kSumColumns ? plan.temporary(layout.pass_rows, layout.width)
                                                            : step.output);
  }
  int64_t room = layout.quads == kMostFormulaQuads ? kMostFormulaRoom : kLeastFormulaRoom;
  while (room < code.registers * layout.quads) room *= 2;
  const std::vector counts = {static_cast<uint32_t>(code.inputs.size()), static_cast<uint32_t>(code.column_sums),
                              static_cast<uint32_t>(code.instructions.size())};
  plan.launch("pointwise", ceil_div(layout.pass_rows * layout.row_threads(), kStreamingThreads),
              {{"kQuads", layout.quads},
               {"kRoom", room},
               {"inputs", inputs.buffers},
               {"outputs", outputs},
               {"counts", counts},
               {"reads", inputs.reads},
               {"code", with_store_forms(code, layout)},
               {"constants", code.constants},
               {"strides", inputs.strides},
               {"repeats", inputs.repeats},
               {"periods", inputs.periods},
               {"rows", layout.rows},
               {"pass_rows", layout.pass_rows},
               {"width", layout.width},
               {"segments", layout.segments()},
               {"segment_width", layout.segment_width},
               {"team", layout.team}});
  for (int64_t i = 0; i < code.column_sums; ++i) add_column_sums(plan, outputs[i], code.outputs[i].output, false);
}

}  // namespace treadle::gpu
