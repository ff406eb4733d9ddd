// The number of tasks is fixed when a program is compiled and the experts' loads are not, so the experts' work is laid
// end to end and each task takes an equal length of it. A task packs both its operands into its own cache. No cut
// changes the order of a sum.
#include <fmt/format.h>

#include <memory>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {
namespace {

// Packing or fetching an expert's matrix costs about as much as multiplying this many rows by it.
constexpr int64_t kMatrixCostInRows = 24;

// The part of one expert's work that falls to a task.
struct ExpertShare {
  int64_t expert;
  Range rows;  // All the expert's.
  Range part;  // Of its cost.

  // That part of `total` things, cut at the nearest multiples of `unit`.
  Range of(int64_t total, int64_t unit) const {
    const int64_t cost = rows.count + kMatrixCostInRows;
    const auto border = [&](int64_t at) {
      return std::min(total, (ceil_div(total, unit) * at + cost / 2) / cost * unit);
    };
    return {border(part.first), border(part.end()) - border(part.first)};
  }
};

// Experts without rows are never visited.
template <class Visit>
void for_each_share(Ref<int32_t> starts, int64_t parts, int64_t index, Visit visit) {
  const int64_t experts = starts.size() - 1;
  const int32_t* start = starts.data();
  int64_t total = start[experts];
  for (int64_t expert = 0; expert < experts; ++expert)
    total += start[expert + 1] > start[expert] ? kMatrixCostInRows : 0;
  const Range own = share(total, 1, parts, index);
  for (int64_t expert = 0, at = 0; expert < experts && at < own.end(); ++expert) {
    const Range rows{start[expert], start[expert + 1] - start[expert]};
    if (rows.count == 0) continue;
    const int64_t cost = rows.count + kMatrixCostInRows;
    const int64_t first = std::max<int64_t>(own.first - at, 0);
    if (first < cost) visit(ExpertShare{expert, rows, {first, std::min(own.end() - at, cost) - first}});
    at += cost;
  }
}

// Adds a step that does `row_operations` for each row in use. The starts are gone when the run ends, so a task notes
// their last.
void add_counted(Plan& plan, Step step, Ref<int32_t> starts, int64_t row_operations) {
  const auto used = std::make_shared<double>(0);
  step.operations = [=] { return *used * static_cast<double>(row_operations); };
  step.run = [=, run = std::move(step.run)](int64_t task, std::byte* scratch) {
    if (task == 0) *used = starts.data()[starts.size() - 1];
    run(task, scratch);
  };
  plan.add(std::move(step));
}

// Stacked matrices as right operands. A constant stack is packed once, as one tall matrix.
class StackRef {
 public:
  StackRef(Plan& plan, ValueId id, bool transposed, bool takes_bytes)
      : out_(plan.graph()[id].type.shape[1]), transposed_(transposed), tall_(tall_matrix(plan, id, takes_bytes)) {}

  const Region* region() const { return tall_.region(); }
  bool is_packed() const { return tall_.is_packed(); }
  Packed left_form(int64_t rows, int64_t depth) const { return tall_.left_form(rows, depth); }

  // `result` is just the part for `columns`. `panel` has room for a panel's columns of its rows.
  void multiply(const Products& products, const Packed& left, int64_t expert, Range columns, bool adds,
                Matrix<float> result, float* panel, std::byte* scratch) const {
    const auto into = [&](Matrix<float> part, const Right& right, int64_t first_line) {
      const Epilogue epilogue{.addend = adds ? part.data : nullptr, .addend_stride = part.stride};
      products.multiply(left, {0, part.rows}, right, {first_line, part.columns}, epilogue, part, scratch);
    };
    if (transposed_) return into(result, tall_.from_depth(expert * out_), columns.first);

    // An expert's lines need not start a panel. Those before its first whole one are computed with their neighbours.
    const int64_t first = expert * out_ + columns.first;
    const int64_t width = products.panel_columns();
    const int64_t before = tall_.has_panels() ? first % width : 0;
    const int64_t head = before == 0 ? 0 : std::min(width - before, columns.count);
    if (head > 0) {
      const Matrix<float> both{panel, result.rows, before + head, width};
      clear(both);
      for (int64_t row = 0; adds && row < both.rows; ++row) std::copy_n(result.row(row), head, &both(row, before));
      into(both, *tall_, first - before);
      for (int64_t row = 0; row < both.rows; ++row) std::copy_n(&both(row, before), head, result.row(row));
    }
    into(result.column_block(head, columns.count - head), *tall_, first + head);
  }

 private:
  // A constant is always kept by rows, since only so can a product start at any depth.
  RightRef tall_matrix(Plan& plan, ValueId id, bool takes_bytes) const {
    const RightRef by_rows(plan, id, true, takes_bytes ? 0 : RightRef::kNeverBytes);
    return transposed_ ? RightRef(plan, id, false) : by_rows;
  }

  int64_t out_;
  bool transposed_;
  RightRef tall_;
};

// Packs the rows of x that `tokens` lists, straight from where they lie.
void pack_gathered(const Simd& simd, Precision precision, Matrix<const float> x, std::span<const int32_t> tokens,
                   const Packed& packed) {
  const auto pack = packed.in_bytes ? simd.round_to_bytes : simd.at(precision).pack_left_rows;
  for (int64_t slab = 0; slab < packed.slabs(); ++slab) {
    const Range depth = packed.slab(slab);
    Lines line = packed.view(slab, 0);
    for (const int32_t token : tokens) {
      pack(x.block(token, 1, depth.first, depth.count), line);
      line.words += line.line_stride;
      ++line.scales;
    }
  }
}

struct GroupedGrid {
  int64_t row_parts;
  int64_t column_parts;
};

// Cutting an expert's rows packs or fetches its matrix again, so with more threads than large groups of rows, the
// columns are cut too. Packed matrices can be cut finely, which lets all threads share the few that one token needs.
GroupedGrid choose_grouped_grid(const Plan& plan, int64_t experts, int64_t rows, int64_t columns, bool packed) {
  constexpr int64_t kLargeGroup = 256;
  const int64_t tasks = plan.threads() * (packed && plan.threads() > 1 ? 4 : 1);
  const int64_t groups = std::max(std::min(experts, rows), rows / kLargeGroup);
  const int64_t column_parts = std::min(ceil_div(tasks, groups), ceil_div(columns, plan.products().panel_columns()));
  return {packed ? std::min(groups, tasks) : tasks / column_parts, column_parts};
}

// Each token's result is the sum of its rows, in the order that it ranks them.
void add_sum_of_rows(Plan& plan, Ref<float> by_row, Ref<int32_t> rows, Ref<float> y) {
  plan.add_by_rows({kernel_name("sum of experts", y.rows, y.columns), {by_row.region, rows.region}, {y.region}}, y.rows,
                   y.columns * rows.columns, [=, &simd = plan.simd()](Range tokens) {
                     for (int64_t token = tokens.first; token < tokens.end(); ++token) {
                       float* out = (*y).row(token);
                       const int32_t* own = (*rows).row(token);
                       if (own[0] < 0) {
                         std::fill_n(out, y.columns, 0.0F);
                         continue;
                       }
                       const float* sum = (*by_row).row(own[0]);
                       if (rows.columns == 1) std::copy_n(sum, y.columns, out);
                       for (int64_t i = 1; i < rows.columns; ++i, sum = out) {
                         simd.apply(Opcode::kAdd, sum, (*by_row).row(own[i]), out, y.columns);
                       }
                     }
                   });
}

}  // namespace

void add_steps(Plan& plan, const Node& node, const GroupedLinear& op) {
  constexpr int64_t kMostPackedRows = 768;  // Bounds the scratch memory; packing the matrix again then costs 3%.
  const Ref<int32_t> starts = plan.value<int32_t>(node.inputs[0]);
  const Ref<int32_t> tokens = plan.value<int32_t>(node.inputs[1]);
  const Ref<int32_t> rows = plan.value<int32_t>(node.inputs[2]);
  const std::vector<Ref<float>> xs = plan.values(std::span(node.inputs).subspan(op.input_of(0)));
  const std::vector<Ref<float>> outputs = plan.values(node.outputs);
  const int64_t experts = starts.size() - 1;
  const int64_t depth = xs[0].columns;
  const int64_t width = outputs[0].columns;
  const std::vector<Ref<float>> ys = op.to_tokens ? std::vector{plan.temporary(rows.size(), width)} : outputs;

  Step step{.kernel = fmt::format("grouped {} [{} x {} x {} x {}]", op.transposed ? "nn" : "nt", op.stacks, rows.size(),
                                  depth, width),
            .reads = regions_of(xs),
            .writes = regions_of(ys)};
  step.reads.insert(step.reads.end(), {starts.region, tokens.region});
  // The stacks share their left operand's form, so it is in bytes only if all are quantized.
  const bool takes_bytes = std::ranges::all_of(std::span(node.inputs).subspan(GroupedLinear::kFirstStack, op.stacks),
                                               [&](ValueId id) { return is_quantized(plan.graph()[id].type.dtype); });
  std::vector<StackRef> stacks;
  for (size_t i = 0; i < op.stacks; ++i) {
    step.reads.push_back(
        stacks.emplace_back(plan, node.inputs[GroupedLinear::kFirstStack + i], op.transposed, takes_bytes).region());
  }

  const Products& products = plan.products();
  const GroupedGrid grid = choose_grouped_grid(plan, experts, rows.size(), width, stacks[0].is_packed());
  const Packed form = stacks[0].left_form(std::min(rows.rows, kMostPackedRows), depth);
  const int64_t panel_floats = form.lines * products.panel_columns();
  const auto multiply = [=, &products, &simd = plan.simd(), precision = plan.precision()](
                            int64_t expert, Range own, Range columns, std::byte* memory) {
    Scratch scratch(memory + products.scratch_bytes());
    const Packed left = form.at(scratch.take<std::byte>(form.bytes()));
    float* panel = scratch.take(panel_floats);
    if (!op.to_tokens) pack_gathered(simd, precision, *xs[0], std::span(tokens.data() + own.first, own.count), left);
    for (size_t i = 0; i < stacks.size(); ++i) {
      if (op.to_tokens) products.pack({(*xs[i]).row_block(own.first, own.count), true}, left, 0);
      const Matrix<float> result = (*ys[op.output_of(i)]).block(own.first, own.count, columns.first, columns.count);
      stacks[i].multiply(products, left, expert, columns, op.to_tokens && i > 0, result, panel, memory);
    }
  };
  step.tasks = grid.row_parts * grid.column_parts;
  step.scratch_bytes = products.scratch_bytes() + round_up(form.bytes(), 64) + panel_floats * int64_t{sizeof(float)};
  step.run = [=, panel = products.panel_columns()](int64_t task, std::byte* scratch) {
    const int64_t row_part = task / grid.column_parts;
    const Range columns = share(width, panel, grid.column_parts, task % grid.column_parts);
    for_each_share(starts, grid.row_parts, row_part, [&](const ExpertShare& work) {
      const Range own = work.of(work.rows.count, kTileRows);
      for (int64_t index = 0, chunks = ceil_div(own.count, form.lines); index < chunks; ++index) {
        const Range chunk = share(own.count, kTileRows, chunks, index);
        multiply(work.expert, {work.rows.first + own.first + chunk.first, chunk.count}, columns, scratch);
      }
    });
    if (op.to_tokens) return;
    const int64_t used = starts.data()[experts];
    const Range spare = share(rows.size() - used, 1, grid.row_parts, row_part);
    for (const Ref<float>& y : ys) clear((*y).block(used + spare.first, spare.count, columns.first, columns.count));
  };
  add_counted(plan, std::move(step), starts, 2 * std::ssize(stacks) * depth * width);
  if (op.to_tokens) add_sum_of_rows(plan, ys[0], rows, outputs[0]);
}

// An expert's rows are the depth of its product, so here tasks share an expert by the lines of its matrix. They
// cut at whole vectors, since a line in a partial one may be rounded differently.
void add_steps(Plan& plan, const Node& node, const StackGradient& op) {
  // Packing columns reads them twice, so the tokens' are first gathered, in bands that stay in the level-2 cache.
  constexpr int64_t kBand = 4 * kLeftUnit;
  const Ref<int32_t> starts = plan.value<int32_t>(node.inputs[0]);
  const Ref<int32_t> tokens = plan.value<int32_t>(node.inputs[1]);
  const Ref<float> a = plan.value(node.inputs[2]);
  const Ref<float> b = plan.value(node.inputs[3]);
  const Ref<float> stack = plan.value(node.outputs[0]);
  if (!node.accumulates) plan.clear(stack);

  const Products& products = plan.products();
  const int64_t most_depth = std::min((op.a_by_token ? a : b).rows, kMaxSteps);  // One slab at any precision.
  const int64_t left_bytes = products.form(Side::kLeft, false, a.columns, most_depth).bytes();
  const auto add_product = [=, &products, &simd = plan.simd()](int64_t expert, Range depth, Range lines,
                                                               std::byte* memory) {
    Scratch scratch(memory + products.scratch_bytes());
    const Packed left =
        products.form(Side::kLeft, false, lines.count, depth.count).at(scratch.take<std::byte>(left_bytes));
    float* stage = scratch.take(most_depth * kBand);
    const auto band_of = [&](Matrix<const float> source, bool by_token, int64_t first, int64_t count) -> Operand {
      if (!by_token) return {source.block(depth.first, depth.count, first, count), false};
      const Matrix<float> band{stage, depth.count, count, kBand};
      for (int64_t row = 0; row < depth.count; ++row) {
        simd.copy_rows(source.block(tokens.data()[depth.first + row], 1, first, count), band.row_block(row, 1));
      }
      return {band, false};
    };
    for (int64_t first = 0; first < lines.count; first += kBand) {
      products.pack(band_of(*a, op.a_by_token, lines.first + first, std::min(kBand, lines.count - first)), left, first);
    }
    const int64_t step = op.a_by_token ? b.columns : kBand;
    for (int64_t first = 0; first < b.columns; first += step) {
      const int64_t count = std::min(step, b.columns - first);
      const Matrix<float> result = (*stack).block(expert * a.columns + lines.first, lines.count, first, count);
      products.multiply(left, {0, lines.count}, {band_of(*b, !op.a_by_token, first, count)}, {0, count},
                        {.addend = result.data, .addend_stride = result.stride}, result, memory);
    }
  };
  const int64_t tasks = plan.threads();
  add_counted(plan,
              {.kernel = fmt::format("grouped tn [{} x {} x {}]", a.columns, tokens.size(), b.columns),
               .reads = {starts.region, tokens.region, a.region, b.region},
               .writes = {stack.region},
               .tasks = tasks,
               .scratch_bytes =
                   products.scratch_bytes() + round_up(left_bytes, 64) + most_depth * kBand * int64_t{sizeof(float)},
               .run =
                   [=](int64_t task, std::byte* scratch) {
                     for_each_share(starts, tasks, task, [&](const ExpertShare& work) {
                       const Range lines = work.of(a.columns, kLeftUnit);
                       const int64_t chunks = lines.count > 0 ? ceil_div(work.rows.count, most_depth) : 0;
                       for (int64_t index = 0; index < chunks; ++index) {
                         const Range depth = share(work.rows.count, 1, chunks, index);
                         add_product(work.expert, {work.rows.first + depth.first, depth.count}, lines, scratch);
                       }
                     });
                   }},
              starts, 2 * a.columns * b.columns);
}

}  // namespace treadle::cpu
