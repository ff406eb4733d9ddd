#include "backends/cpu/products.h"

#include <cassert>

#include "core/machine.h"

namespace treadle::cpu {

Packed Packed::at(std::byte* memory) const {
  Packed placed = *this;
  placed.data = memory;
  return placed;
}

// A slab is the scales of all lines and then their words.
Lines Packed::view(int64_t slab_index, int64_t first_line) const {
  assert(first_line % group_lines == 0);
  std::byte* start = data + slab_index * slab_bytes();
  const bool along_lines = side == Side::kLeft && from_rows;
  return {.words = reinterpret_cast<Word*>(start) + padded_lines() + first_line * slab_steps,
          .group_stride = group_lines * slab_steps,
          .line_stride = along_lines ? slab_steps : 1,
          .step_stride = along_lines ? 1 : group_lines,
          .scales = reinterpret_cast<float*>(start) + first_line};
}

// A block of the right operand takes half of the level-2 cache, and leaves the rest to the left one and the result.
Products::Products(const Simd& simd, Precision precision)
    : simd_(&simd),
      routines_(&simd.at(precision)),
      panel_columns_(simd.panel_columns),
      block_bytes_(std::clamp<int64_t>(level2_cache_bytes() / 2, 256 << 10, 1 << 20)) {}

Packed Products::form(Side side, bool lines_are_rows, int64_t lines, int64_t depth) const {
  const int64_t steps = ceil_div(depth, routines_->step_depth);
  const int64_t slab_steps = round_up(ceil_div(steps, ceil_div(steps, kMaxSteps)), kMaxLanes);
  return {.side = side,
          .from_rows = lines_are_rows,
          .lines = lines,
          .depth = depth,
          .group_lines = side == Side::kLeft ? kTileRows : panel_columns_,
          .slab_depth = slab_steps * routines_->step_depth,
          .slab_steps = slab_steps};
}

Packed Products::byte_form(int64_t rows, int64_t depth) {
  return {.side = Side::kLeft,
          .from_rows = true,
          .lines = rows,
          .depth = depth,
          .group_lines = kTileRows,
          .slab_depth = depth,
          .slab_steps = depth / kBlockDepth * int64_t{sizeof(ByteBlock) / sizeof(Word)},
          .in_bytes = true};
}

CodedMatrix Products::coded_form(const TensorType& weight) const {
  return {weight.dtype, weight.rows(), weight.columns(), panel_columns_ / 2};
}

void Products::pack_slab(const Operand& part, const Packed& packed, int64_t slab, int64_t first_line) const {
  assert(part.lines_are_rows == packed.from_rows && part.depth() == packed.slab(slab).count);
  if (packed.in_bytes) return simd_->round_to_bytes(part.matrix, packed.view(slab, first_line));
  const auto left = part.lines_are_rows ? routines_->pack_left_rows : routines_->pack_left_columns;
  const auto right = part.lines_are_rows ? routines_->pack_right_rows : routines_->pack_right_columns;
  (packed.side == Side::kLeft ? left : right)(part.matrix, packed.view(slab, first_line));
}

void Products::pack(const Operand& part, const Packed& packed, int64_t first_line) const {
  for (int64_t slab = 0; slab < packed.slabs(); ++slab) {
    pack_slab(part.part({0, part.lines()}, packed.slab(slab)), packed, slab, first_line);
  }
}

int64_t Products::block_columns(int64_t depth) const {
  const int64_t column_bytes = form(Side::kRight, true, 1, depth).slab_steps * int64_t{sizeof(Word)};
  return block_bytes_ / column_bytes / panel_columns_ * panel_columns_;
}

void Products::multiply(const Packed& left, Range rows, const Right& right, Range columns, const Epilogue& epilogue,
                        Matrix<float> result, std::byte* scratch) const {
  if (rows.count == 0) return;
  assert(left.in_bytes == right.coded.has_value());
  const int64_t most_columns = right.coded ? round_up(ceil_div(block_bytes_, right.coded->line_bytes()), panel_columns_)
                                           : block_columns(left.depth);
  const int64_t blocks = ceil_div(columns.count, most_columns);
  for (int64_t index = 0; index < blocks; ++index) {
    const Range block = share(columns.count, panel_columns_, blocks, index);
    const Range block_lines{columns.first + block.first, block.count};
    const Matrix<float> out = result.column_block(block.first, block.count);
    Epilogue next = epilogue;
    if (next.addend != nullptr) next.addend += block.first;
    if (right.coded) {
      const Matrix<const ByteBlock> bytes{reinterpret_cast<const ByteBlock*>(left.view(0, rows.first).words),
                                          rows.count, left.depth / kBlockDepth};
      simd_->coded[quantized_index(right.coded->dtype)].multiply(bytes, right.coded->from(block_lines.first), next,
                                                                 out);
      continue;
    }
    for (int64_t slab = 0; slab < left.slabs(); ++slab) {
      const Range depth = left.slab(slab);
      Lines lines;
      if (right.packed) {
        lines = right.packed->view(slab, block_lines.first);
      } else {
        const Packed fresh = form(Side::kRight, right.stored.lines_are_rows, block.count, depth.count).at(scratch);
        assert(fresh.bytes() <= scratch_bytes());
        pack_slab(right.stored.part(block_lines, depth), fresh, 0, 0);
        lines = fresh.view(0, 0);
      }
      routines_->multiply(left.view(slab, rows.first), lines, ceil_div(depth.count, routines_->step_depth), next, out);
      next = {.scale = epilogue.scale, .addend = out.data, .addend_stride = out.stride};
    }
  }
}

}  // namespace treadle::cpu
