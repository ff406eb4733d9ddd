// The left operand is packed once, by all threads, and shared by every product that reads it. Each task then packs its
// own columns of the right operand into its level-2 cache, so trained weights need no packed copy.
#include <fmt/format.h>

#include <limits>

#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {
namespace {

const Region* packed_left(Plan& plan, ValueId id, const Packed& form) {
  const Region*& shared = plan.packed_left(id, form);
  if (shared != nullptr && plan.graph()[id].is_temporary()) return shared;  // A tensor may have changed since.
  const Ref<float> source = plan.value(id);
  const Region* packed = shared = plan.temporary<std::byte>(1, form.bytes()).region;
  // Columns are read in long runs, as long as that leaves each thread a task.
  const int64_t wanted = form.from_rows ? rows_per_task(form.slab_depth)
                                        : std::min<int64_t>(192, ceil_div(form.lines * form.slabs(), plan.threads()));
  const int64_t parts = ceil_div(form.lines, round_up(wanted, kLeftUnit));
  plan.add({.kernel = kernel_name(form.from_rows ? "pack rows" : "pack columns", source.rows, source.columns),
            .reads = {source.region},
            .writes = {packed},
            .tasks = parts * form.slabs(),
            .run = [=, &products = plan.products()](int64_t task, std::byte* /*scratch*/) {
              // Either way, tasks go down the source's rows.
              const int64_t slab = form.from_rows ? task % form.slabs() : task / parts;
              const Range lines =
                  share(form.lines, kLeftUnit, parts, form.from_rows ? task / form.slabs() : task % parts);
              const Operand whole{*source, form.from_rows};
              products.pack_slab(whole.part(lines, form.slab(slab)), form.at(packed->data), slab, lines.first);
            }});
  return packed;
}

struct Grid {
  int64_t row_parts = 1;
  int64_t column_parts = 1;
};

// The cut into tasks that should finish first. Cutting the rows makes each part fetch or pack the right operand again,
// and cutting the columns makes each part read the left one again.
Grid choose_grid(const Plan& plan, int64_t m, int64_t n, int64_t k, bool right_is_packed, bool rows_are_spread) {
  // In multiply-adds.
  const double right_cost = right_is_packed ? 6 : 24;  // For an element of the right operand.
  constexpr double kLeftCost = 4;                      // For an element of the left one.
  constexpr double kForeignCost = 32;                  // For an element that crosses between cores.
  constexpr double kTaskCost = 2e4;
  constexpr double kUnevenness = 0.1;  // Cores differ in speed, and the last task's share of that is waited for.

  const int64_t panel = plan.products().panel_columns();
  const int64_t panels = ceil_div(n, panel);
  const int64_t fewest = ceil_div(n, plan.products().block_columns(k));
  Grid best;
  double best_time = std::numeric_limits<double>::infinity();
  for (int64_t row_parts = 1; row_parts <= std::min(ceil_div(m, kTileRows), 2 * plan.threads()); ++row_parts) {
    for (int64_t parts = fewest; parts <= std::min(panels, fewest + 4 * plan.threads()); ++parts) {
      const auto rows = static_cast<double>(share(m, kTileRows, row_parts, 0).count);
      const auto columns = static_cast<double>(share(n, panel, parts, 0).count);
      // A task with more than one thread's share of the rows reads and writes rows that other cores' caches hold.
      const double foreign =
          rows_are_spread ? std::max(0.0, rows - static_cast<double>(ceil_div(m, plan.threads()))) : 0;
      const double task = (columns * (rows + right_cost) + rows * kLeftCost) * static_cast<double>(k) + kTaskCost +
                          foreign * (columns + static_cast<double>(k) / static_cast<double>(parts)) * kForeignCost;
      const double time = task * (static_cast<double>(ceil_div(row_parts * parts, plan.threads())) + kUnevenness);
      if (time < best_time) best = {row_parts, parts};
      best_time = std::min(best_time, time);
    }
  }
  return best;
}

}  // namespace

RightRef::RightRef(Plan& plan, ValueId id, bool lines_are_rows, int64_t rows)
    : products_(&plan.products()), lines_are_rows_(lines_are_rows) {
  const ValueInfo& info = plan.graph()[id];
  if (!info.constant) {
    stored_ = plan.value(id);
    return;
  }
  using Form = PreparedConstant::Form;
  const DType dtype = info.type.dtype;
  const Form rows_form = is_quantized(dtype) && plan.keeps_codes() ? Form::kCoded : Form::kPackedRows;
  std::optional<Form>& earlier = plan.product_form(id);
  const Form form = earlier.emplace(earlier.value_or(lines_are_rows ? rows_form : Form::kPackedColumns));
  const bool by_rows = form != Form::kPackedColumns;
  stored_.region = plan.constant(id, form);
  crosswise_ = by_rows != lines_are_rows;
  if (form == Form::kCoded) {
    coded_ = products_->coded_form(info.type);
  } else {
    const Operand shape{{nullptr, info.type.rows(), info.type.columns()}, by_rows};
    packed_ = products_->form(Side::kRight, by_rows, shape.lines(), shape.depth());
  }
  constexpr int64_t kRowsThatPay = 128;  // For unpacking the weight.
  const bool has_own_kernel = coded_ && !crosswise_ && rows != kNeverBytes;
  const bool unpacks =
      rows >= kRowsThatPay && (!has_own_kernel || plan.simd().coded[quantized_index(dtype)].loses_to_int16);
  const int64_t depth = lines_are_rows ? info.type.columns() : info.type.rows();
  recoded_ = unpacks && plan.graph().has_frozen_base() && plan.keeps_codes() && depth % kBlockDepth == 0;
  in_bytes_ = recoded_ || (has_own_kernel && !(unpacks && plan.precision() == Precision::kInt16));
}

Packed RightRef::left_form(int64_t rows, int64_t depth) const {
  return in_bytes_ ? Products::byte_form(rows, depth, recoded_) : products_->form(Side::kLeft, true, rows, depth);
}

Right RightRef::from_depth(int64_t first) const {
  Right right{{*stored_, lines_are_rows_}, packed_, coded_, crosswise_, first};
  if (right.packed) right.packed->data = region()->data;
  if (right.coded) right.coded->data = region()->data;
  return right;
}

void add_steps(Plan& plan, const Node& node, const MatMul& op) {
  const Ref<float> result = plan.value(node.outputs[0]);
  const int64_t m = result.rows;
  const int64_t n = result.columns;
  const int64_t k = plan.graph()[node.inputs[0]].type.size() / m;
  const RightRef right(plan, node.inputs[1], op.transpose_b, op.transpose_a ? RightRef::kNeverBytes : m);
  const Packed form = op.transpose_a ? plan.products().form(Side::kLeft, false, m, k) : right.left_form(m, k);
  const Region* left = packed_left(plan, node.inputs[0], form);
  const Ref<float> addend = node.inputs.size() > 2 ? plan.value(node.inputs[2]) : Ref<float>{};
  const DType dtype = plan.graph()[node.inputs[1]].type.dtype;
  const Grid grid = choose_grid(plan, m, n, k, right.is_packed(), form.from_rows);
  plan.add(
      {.kernel = fmt::format("matmul {}{}{} [{} x {} x {}]", op.transpose_a ? 't' : 'n', op.transpose_b ? 't' : 'n',
                             is_quantized(dtype) ? fmt::format(" {}", dtype) : "", m, k, n),
       .reads = {left, right.region(), addend.region},
       .writes = {result.region},
       .tasks = grid.row_parts * grid.column_parts,
       .scratch_bytes = plan.products().scratch_bytes(),
       .operations = [=] { return 2 * static_cast<double>(m * n) * static_cast<double>(k); },
       .run =
           [=, &products = plan.products()](int64_t task, std::byte* scratch) {
             const Range rows = share(m, kTileRows, grid.row_parts, task / grid.column_parts);
             const Range columns = share(n, products.panel_columns(), grid.column_parts, task % grid.column_parts);
             Epilogue epilogue{
                 .scale = op.scale, .addend_stride = addend.rows > 1 ? n : 0, .addend_scale = op.addend_scale};
             if (addend.region != nullptr)
               epilogue.addend = addend.data() + rows.first * epilogue.addend_stride + columns.first;
             products.multiply(form.at(left->data), rows, *right, columns, epilogue,
                               (*result).block(rows.first, rows.count, columns.first, columns.count), scratch);
           }});
}

}  // namespace treadle::cpu
