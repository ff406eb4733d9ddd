#include "backends/cpu/products.h"

#include <algorithm>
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

Packed Products::byte_form(int64_t rows, int64_t depth, bool bounded) {
  return {.side = Side::kLeft,
          .from_rows = true,
          .lines = rows,
          .depth = depth,
          .group_lines = kTileRows,
          .slab_depth = depth,
          .slab_steps = depth / kBlockDepth * int64_t{sizeof(ByteBlock) / sizeof(Word)},
          .in_bytes = true,
          .bounded = bounded};
}

CodedMatrix Products::coded_form(const TensorType& weight) const {
  return {weight.dtype, weight.rows(), weight.columns(), simd_->strip_lines};
}

void Products::pack_slab(const Operand& part, const Packed& packed, int64_t slab, int64_t first_line) const {
  assert(part.lines_are_rows == packed.from_rows && part.depth() == packed.slab(slab).count);
  if (packed.bounded) return simd_->recoding.round_left(part.matrix, packed.view(slab, first_line));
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

Matrix<const float> Products::unpacked(const Right& right, Range lines, Range depth, Matrix<float> stage) const {
  const int64_t unit = right.coded ? right.coded->strip_lines : panel_columns_;
  const int64_t skipped = lines.first % unit;
  for (int64_t line = lines.first - skipped, column = 0; line < lines.end(); line += unit, column += unit) {
    const Matrix<float> out = stage.block(0, depth.count, column, unit);
    if (right.coded) {
      simd_->coded[quantized_index(right.coded->dtype)].unpack(right.coded->from(line), depth.first, out);
    } else if (const std::optional<Packed>& packed = right.packed) {
      for (int64_t at = depth.first, count = 0; at < depth.end(); at += count) {
        const int64_t first = at % packed->slab_depth;
        count = std::min(packed->slab_depth - first, depth.end() - at);
        routines_->unpack_right(packed->view(at / packed->slab_depth, line), first,
                                out.row_block(at - depth.first, count));
      }
    }
  }
  return stage.block(0, depth.count, skipped, lines.count);
}

Matrix<const float> Products::staged(const Right& right, Range lines, Range depth, std::byte* scratch) const {
  auto* stage = reinterpret_cast<float*>(scratch + 2 * block_bytes_);
  return right.crosswise ? unpacked(right, depth, lines, {stage, lines.count, kStageStride})
                         : unpacked(right, lines, depth, {stage, depth.count, panel_columns_});
}

Lines Products::pack_block(const Right& right, Range lines, Range depth, std::byte* scratch) const {
  const bool is_stored = !right.packed && !right.coded;
  const bool from_rows = is_stored ? right.stored.lines_are_rows : right.crosswise;
  const Packed fresh = form(Side::kRight, from_rows, lines.count, depth.count).at(scratch);
  assert(fresh.bytes() <= 2 * block_bytes_);
  if (is_stored) pack_slab(right.stored.part(lines, depth), fresh, 0, 0);
  for (int64_t first = 0; !is_stored && first < lines.count; first += panel_columns_) {
    const Range own{lines.first + first, std::min(panel_columns_, lines.count - first)};
    pack_slab({staged(right, own, depth, scratch), from_rows}, fresh, 0, first);
  }
  return fresh.view(0, 0);
}

void Products::recode_block(const Right& right, Range lines, Range depth, std::byte* scratch) const {
  const CodedMatrix fresh{kRecodedType, lines.count, depth.count, simd_->strip_lines, scratch};
  assert(fresh.bytes() <= 2 * block_bytes_);
  for (int64_t first = 0; first < lines.count; first += panel_columns_) {
    const int64_t count = std::min(panel_columns_, lines.count - first);
    const Operand panel{staged(right, {lines.first + first, count}, depth, scratch), right.crosswise};
    for (int64_t line = 0; line < count; line += fresh.strip_lines) {
      const Operand strip = panel.part({line, std::min(fresh.strip_lines, count - line)}, {0, depth.count});
      simd_->recoding.recode_strip(strip.matrix, strip.lines_are_rows, fresh.from(first + line));
    }
  }
}

void Products::multiply_bytes(const Packed& left, Range rows, const Right& right, Range lines, Epilogue epilogue,
                              Matrix<float> result, std::byte* scratch) const {
  const Matrix<const ByteBlock> blocks{reinterpret_cast<const ByteBlock*>(left.view(0, rows.first).words), rows.count,
                                       left.depth / kBlockDepth};
  if (!left.bounded && right.coded) {
    const CodedRoutines& routines = simd_->coded[quantized_index(right.coded->dtype)];
    return routines.multiply(blocks, right.coded->from(lines.first), epilogue, result);
  }
  const int64_t slabs = ceil_div(left.depth, kRecodedDepth);
  for (int64_t slab = 0; slab < slabs; ++slab) {
    const Range depth = share(left.depth, kBlockDepth, slabs, slab);
    recode_block(right, lines, {right.first_depth + depth.first, depth.count}, scratch);
    simd_->recoding.multiply(blocks.column_block(depth.first / kBlockDepth, depth.count / kBlockDepth), scratch,
                             epilogue, result);
    epilogue = {.scale = epilogue.scale, .addend = result.data, .addend_stride = result.stride};
  }
}

void Products::multiply(const Packed& left, Range rows, const Right& right, Range columns, const Epilogue& epilogue,
                        Matrix<float> result, std::byte* scratch) const {
  if (rows.count == 0) return;
  assert(!left.in_bytes || left.bounded || (right.coded && !right.crosswise));
  const std::optional<CodedMatrix> read =
      left.bounded ? CodedMatrix{kRecodedType, 1, std::min(left.depth, kRecodedDepth)} : right.coded;
  const int64_t most_columns = left.in_bytes && read
                                   ? round_up(ceil_div(block_bytes_, read->line_bytes()), panel_columns_)
                                   : block_columns(left.depth);
  const int64_t blocks = ceil_div(columns.count, most_columns);
  for (int64_t index = 0; index < blocks; ++index) {
    const Range block = share(columns.count, panel_columns_, blocks, index);
    const Range block_lines{columns.first + block.first, block.count};
    const Matrix<float> out = result.column_block(block.first, block.count);
    Epilogue next = epilogue;
    if (next.addend != nullptr) next.addend += block.first;
    if (left.in_bytes) {
      multiply_bytes(left, rows, right, block_lines, next, out, scratch);
      continue;
    }
    for (int64_t slab = 0; slab < left.slabs(); ++slab) {
      const Range depth = left.slab(slab);
      const Lines lines = right.packed && !right.crosswise
                              ? right.packed->view(slab, block_lines.first)
                              : pack_block(right, block_lines, {right.first_depth + depth.first, depth.count}, scratch);
      routines_->multiply(left.view(slab, rows.first), lines, ceil_div(depth.count, routines_->step_depth), next, out);
      next = {.scale = epilogue.scale, .addend = out.data, .addend_stride = out.stride};
    }
  }
}

}  // namespace treadle::cpu
