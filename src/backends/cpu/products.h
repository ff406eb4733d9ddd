// Matrix products on one thread: packing, and blocking for the caches.
#pragma once

#include <optional>

#include "backends/cpu/range.h"
#include "backends/cpu/simd/simd.h"

namespace treadle::cpu {

enum class Side : uint8_t { kLeft, kRight };

// A left operand is packed in parts that start at multiples of this: whole groups, and whole vectors of scales.
inline constexpr int64_t kLeftUnit = 48;

// An operand as it is stored. Its lines are the result's rows (left) or columns (right), and are summed along the
// depth.
struct Operand {
  Matrix<const float> matrix;
  bool lines_are_rows;

  int64_t lines() const { return lines_are_rows ? matrix.rows : matrix.columns; }
  int64_t depth() const { return lines_are_rows ? matrix.columns : matrix.rows; }
  Operand part(Range line_range, Range depth_range) const {
    const Range rows = lines_are_rows ? line_range : depth_range;
    const Range columns = lines_are_rows ? depth_range : line_range;
    return {matrix.block(rows.first, rows.count, columns.first, columns.count), lines_are_rows};
  }
};

// An operand in the form that tiles read. Its depth is cut into nearly equal slabs of at most kMaxSteps words. The cuts
// depend on nothing else, so a result is the same however its work is shared out.
struct Packed {
  Side side;
  bool from_rows;
  int64_t lines;
  int64_t depth;
  int64_t group_lines;
  int64_t slab_depth;
  int64_t slab_steps;     // With padding.
  bool in_bytes = false;  // The left operand of a quantized weight, which is one slab of ByteBlock.
  bool bounded = false;   // Its bytes are for a weight that is recoded.
  std::byte* data = nullptr;

  int64_t slabs() const { return ceil_div(depth, slab_depth); }
  Range slab(int64_t index) const { return piece(depth, slab_depth, index); }
  int64_t bytes() const { return slabs() * slab_bytes(); }
  Packed at(std::byte* memory) const;
  // From `first_line`, which starts a group, on.
  Lines view(int64_t slab_index, int64_t first_line) const;

 private:
  int64_t padded_lines() const { return round_up(lines, side == Side::kLeft ? kLeftUnit : group_lines); }
  int64_t slab_bytes() const { return padded_lines() * (slab_steps + 1) * int64_t{sizeof(Word)}; }
};

// The right operand of a product: already packed, or packed a block at a time into the cache that will use it. That is
// so for `stored`, for `coded` where the left operand is not in bytes, for whatever is `crosswise`, and for any weight
// where the left operand is bounded.
struct Right {
  Operand stored;
  std::optional<Packed> packed;
  std::optional<CodedMatrix> coded;
  // The lines of `packed` or `coded` are the product's depth. So one copy of a frozen weight serves both passes.
  bool crosswise = false;
  int64_t first_depth = 0;  // Where the product's depth starts. Only for `stored`, or if `crosswise`.
};

class Products {
 public:
  Products(const Simd& simd, Precision precision);

  int64_t panel_columns() const { return panel_columns_; }
  // The form of an operand, as yet with no memory.
  Packed form(Side side, bool lines_are_rows, int64_t lines, int64_t depth) const;
  static Packed byte_form(int64_t rows, int64_t depth, bool bounded);
  CodedMatrix coded_form(const TensorType& weight) const;

  // `part` is one slab of the lines from `first_line` on.
  void pack_slab(const Operand& part, const Packed& packed, int64_t slab, int64_t first_line) const;
  // `part` is the whole depth of the lines from `first_line` on.
  void pack(const Operand& part, const Packed& packed, int64_t first_line) const;

  // How many columns of a right operand of this depth stay in the level-2 cache.
  int64_t block_columns(int64_t depth) const;
  int64_t scratch_bytes() const { return 2 * block_bytes_ + kStageBytes; }
  // `result` and the addend are just the part for `rows` and `columns`, which start a group and a panel.
  void multiply(const Packed& left, Range rows, const Right& right, Range columns, const Epilogue& epilogue,
                Matrix<float> result, std::byte* scratch) const;

 private:
  // For a panel's lines of one slab as floats, with a panel to spare at each end.
  static constexpr int64_t kRecodedDepth = 2 * kMaxSteps;
  static constexpr int64_t kMostPanelColumns = 4 * kMaxLanes;
  static constexpr int64_t kStageStride = 2 * kMaxSteps + 2 * kMostPanelColumns + kMaxLanes;
  static constexpr int64_t kStageBytes = kMostPanelColumns * kStageStride * sizeof(float);

  // Of a weight that is packed or coded: [depth, lines], within `stage`.
  Matrix<const float> unpacked(const Right& right, Range lines, Range depth, Matrix<float> stage) const;
  // Into the start of `scratch`.
  Lines pack_block(const Right& right, Range lines, Range depth, std::byte* scratch) const;
  void recode_block(const Right& right, Range lines, Range depth, std::byte* scratch) const;
  // Of a panel of the product's own lines, in `scratch` after a block. They are rows if the weight is crosswise.
  Matrix<const float> staged(const Right& right, Range lines, Range depth, std::byte* scratch) const;
  // For a left operand that is in bytes, and a block of the columns.
  void multiply_bytes(const Packed& left, Range rows, const Right& right, Range lines, Epilogue epilogue,
                      Matrix<float> result, std::byte* scratch) const;

  const Simd* simd_;
  const ProductRoutines* routines_;
  int64_t panel_columns_;
  int64_t block_bytes_;
};

}  // namespace treadle::cpu
