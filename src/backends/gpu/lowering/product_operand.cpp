#include "backends/gpu/lowering/product_operand.h"

#include <algorithm>

namespace treadle::gpu {
namespace {

constexpr int64_t kRoundingThreads = 256;
constexpr int64_t kPieceNumbers = 8;

bool narrow_is_half(const Plan& plan) { return plan.traits().narrow == Precision::kF16; }

Ref partial_maxima(Plan& plan, Ref x) {
  constexpr int64_t kThreadPieces = 4;  // At least, unless there are too few.
  const int64_t pieces = ceil_div(x.size(), kPieceNumbers);
  const Ref maxima = plan.temporary(1, std::min(kRoundingThreads, ceil_div(pieces, kThreadPieces * kRoundingThreads)));
  plan.launch("largest_magnitudes", maxima.size(),
              {{"x", x},
               {"maxima", maxima},
               {"groups", maxima.size()},
               {"pieces", pieces},
               {"last_count", x.size() - (pieces - 1) * kPieceNumbers},
               {"wide", x.starts_aligned(16)}});
  return maxima;
}

Rounded scaled_halves(Plan& plan, Ref x, bool by_row) {
  const Ref maxima = by_row ? Ref{} : partial_maxima(plan, x);
  Rounded copy = rounded_temporary(plan, x.rows, x.columns);
  copy.factors = plan.temporary(by_row ? x.rows : 1, 1);
  copy.factor_step = by_row ? 1 : 0;
  plan.launch("round_scaled", ceil_div(x.rows, kRoundingThreads / plan.traits().lanes),
              {{"x", x},
               {"maxima", maxima},
               {"rounded", copy.matrix.data},
               {"factors", copy.factors},
               {"maxima_count", maxima.size()},
               {"rows", x.rows},
               {"columns", x.columns},
               {"wide", x.rows_are_aligned(16)}});
  return copy;
}

Rounded rounded_copy(Plan& plan, const Operand& operand, bool by_row) {
  if (const auto* ready = std::get_if<Rounded>(&operand)) return *ready;
  const auto make = [&] {
    const Ref x = floats_of(plan, operand);
    return narrow_is_half(plan) ? scaled_halves(plan, x, by_row) : expanded(plan, stored(x));
  };
  const auto* id = std::get_if<ValueId>(&operand);
  if (id == nullptr) return make();
  return plan.derived(*id, by_row && narrow_is_half(plan) ? "rounded by row" : "rounded", make);
}

}  // namespace

bool rounds_operands(const Plan& plan) {
  return plan.precision() != Precision::kF32 && plan.has_kernel("rounded_product");
}

Rounded rounded_temporary(Plan& plan, int64_t rows, int64_t columns) {
  return {{plan.temporary(rows, round_up(columns, kPieceNumbers), 2),
           {narrow_is_half(plan) ? Encoding::kHalves : Encoding::kBF16, columns}}};
}

bool is_narrow(const Plan& plan, const StoredForm& form) {
  return form.encoding == (narrow_is_half(plan) ? Encoding::kHalves : Encoding::kBF16);
}

Operand operand_of(Plan& plan, ValueId id) {
  if (plan.storage(id) != Storage::kNarrow) return id;
  return Rounded{{plan.value(id), {Encoding::kBF16, plan.value(id).columns}}};
}

Ref narrow_copy_to_fill(Plan& plan, ValueId id) {
  if (plan.storage(id) != Storage::kBoth) return {};
  const TensorType& type = plan.graph()[id].type;
  return plan.derived(id, "rounded", [&] { return rounded_temporary(plan, type.rows(), type.columns()); }).matrix.data;
}

Ref floats_of(Plan& plan, const Operand& operand) {
  if (const auto* id = std::get_if<ValueId>(&operand)) return plan.value(*id);
  const Stored matrix = stored_of(plan, operand);
  assert(matrix.form.encoding <= Encoding::kAlignedFloats);
  return matrix.data;
}

Stored stored_of(Plan& plan, const Operand& operand) {
  if (const auto* id = std::get_if<ValueId>(&operand)) return stored(plan, *id);
  if (const auto* floats = std::get_if<Ref>(&operand)) return stored(*floats);
  if (const auto* rounded = std::get_if<Rounded>(&operand)) return rounded->matrix;
  return std::get<Stored>(operand);
}

Rounded rounded_a(Plan& plan, const Operand& a, bool transposed) { return rounded_copy(plan, a, !transposed); }

Rounded rounded_b(Plan& plan, const Operand& b, bool transposed) {
  const Stored matrix = stored_of(plan, b);
  if (std::holds_alternative<Rounded>(b) || matrix.form.encoding <= Encoding::kAlignedFloats) {
    return rounded_copy(plan, b, false);
  }
  if (matrix.form.encoding != Encoding::kScaledHalves || !transposed) return {matrix};
  // Each row makes one column of the result, so its halves serve as they are, and its scale waits for the epilogue.
  const int64_t row_bytes = matrix.form.row_bytes();
  const int64_t scale_offset = StoredForm{Encoding::kHalves, matrix.columns()}.row_bytes();
  const Ref scales{matrix.data.region, matrix.data.offset + scale_offset, 1, matrix.data.bytes() - scale_offset, 1};
  return {matrix, scales, row_bytes / 4};
}

Rounded expanded(Plan& plan, const Stored& matrix) {
  const Rounded copy = rounded_temporary(plan, matrix.rows(), matrix.columns());
  const int64_t pieces = copy.matrix.data.size() / kPieceNumbers;
  plan.launch("round", ceil_div(pieces, kRoundingThreads),
              with_form(matrix.form, {{"x", matrix.data}, {"rounded", copy.matrix.data}, {"pieces", pieces}}));
  return copy;
}

}  // namespace treadle::gpu
