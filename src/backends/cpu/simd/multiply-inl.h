// Multiplies packed operands, a tile of registers at a time.
#if defined(TREADLE_SIMD_MULTIPLY) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_MULTIPLY
#undef TREADLE_SIMD_MULTIPLY
#else
#define TREADLE_SIMD_MULTIPLY
#endif

#include <hwy/cache_control.h>

#include <utility>

#include "backends/cpu/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

struct Tile {
  Lines left;   // At this tile's group.
  Lines right;  // At this tile's panel.
  int64_t steps;
  Epilogue epilogue;
  float* result;
  int64_t result_stride;
  const Word* ahead;  // A part of the next group of the left operand, to fetch meanwhile.
};

// Hides where a value came from, or the compiler would derive a register for each unrolled address from it.
template <class T>
HWY_INLINE T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

template <class Format, int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  using Sum = Format::Sum;
  Sum sums[kRows][kVectors];
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = hn::Zero(hn::DFromV<Sum>());
      if (v * kLanes % kLineFloats == 0) hwy::Prefetch(tile.result + row * tile.result_stride + v * kLanes);
    }
  }

  // The loop is bound by how many instructions a cycle can start, so all its addresses share one offset.
  const Word* lines[kRows];
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) lines[row] = opaque(tile.left.words + row * tile.left.line_stride);
  const int64_t left_step = tile.left.step_stride;
  const int64_t right_step = tile.right.step_stride;
  const Word* const ahead = tile.ahead;
  const Word* right = tile.right.words;
  int64_t offset = 0;
  HWY_UNROLL(4)  // Unlike four steps written out, this keeps each sum in one register.
  for (int64_t left_to_do = tile.steps; left_to_do > 0; --left_to_do) {
    Words columns[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) columns[v] = hn::LoadU(kWords, right + v * kLanes);
    HWY_UNROLL(6)
    for (int row = 0; row < kRows; ++row) {
      float word = 0;  // As a float, so that Arm multiplies by a lane and needs no broadcast.
      hwy::CopyBytes<sizeof(Word)>(lines[row] + offset, &word);
      const Words broadcast = hn::BitCast(kWords, splat(word));
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[row][v] = Format::multiply_add(broadcast, columns[v], sums[row][v]);
    }
    hwy::Prefetch(ahead + offset);
    offset = opaque(offset + left_step);
    right = opaque(right + right_step);
  }
  // Or the sums cross the loop in two types at once, which costs copies and spills.
  HWY_UNROLL(6)
  for (auto& row : sums) {
    HWY_UNROLL(4)
    for (Sum& sum : row) pin(sum);
  }

  const Epilogue epilogue = tile.epilogue;
  float* const result = tile.result;
  const int64_t result_stride = tile.result_stride;
  const float* const left_scales = tile.left.scales;
  const float* const right_scales = tile.right.scales;
  HWY_UNROLL(6)
  for (int row = 0; row < kRows; ++row) {
    const Floats scale = splat(Format::kScaled ? epilogue.scale * left_scales[row] : epilogue.scale);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      Floats value = hn::Mul(Format::value(sums[row][v]), scale);
      if constexpr (Format::kScaled) value = hn::Mul(value, load(right_scales + v * kLanes));
      if (epilogue.addend != nullptr) {
        const Floats addend = load(epilogue.addend + row * epilogue.addend_stride + v * kLanes);
        value = hn::MulAdd(addend, splat(epilogue.addend_scale), value);
      }
      store(value, result + row * result_stride + v * kLanes);
    }
  }
}

template <class Format>
HWY_INLINE void multiply_tile(const Tile& tile, int64_t rows, int64_t vectors) {
  static constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&multiply_tile<Format, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
  }(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  kTiles[(rows - 1) * kTileVectors + vectors - 1](tile);
}

// For a tile whose columns are not whole vectors.
template <class Format>
HWY_NOINLINE void multiply_ragged_tile(Tile tile, int64_t rows, int64_t columns) {
  HWY_ALIGN float whole[kTileRows][kPanelColumns] = {};
  const Matrix<float> result{tile.result, rows, columns, tile.result_stride};
  if (Epilogue& epilogue = tile.epilogue; epilogue.addend != nullptr) {
    for (int row = 0; row < rows; ++row)
      std::copy_n(epilogue.addend + row * epilogue.addend_stride, columns, whole[row]);
    epilogue.addend = whole[0];
    epilogue.addend_stride = kPanelColumns;
  }
  tile.result = whole[0];
  tile.result_stride = kPanelColumns;
  multiply_tile<Format>(tile, rows, ceil_div(columns, kLanes));
  for (int row = 0; row < rows; ++row) std::copy_n(whole[row], columns, result.row(row));
}

// A group of the left operand stays in the level-1 cache while it meets every panel of the right one.
template <class Format>
void multiply(const Lines& left, const Lines& right, int64_t steps, const Epilogue& epilogue, Matrix<float> result) {
  // What one tile's offsets span: a line of the next group, or all of it if its lines are interleaved.
  const int64_t fetched = left.step_stride == 1 ? left.line_stride : 0;
  Tile tile{left, right, steps, epilogue, nullptr, result.stride};
  for (int64_t row = 0; row < result.rows; row += kTileRows, tile.left.words += left.group_stride) {
    const int64_t rows = std::min(kTileRows, result.rows - row);
    if constexpr (Format::kScaled) tile.left.scales = left.scales + row;
    tile.right.words = right.words;
    for (int64_t column = 0; column < result.columns; column += kPanelColumns) {
      const int64_t columns = std::min(kPanelColumns, result.columns - column);
      if constexpr (Format::kScaled) tile.right.scales = right.scales + column;
      if (epilogue.addend != nullptr) tile.epilogue.addend = epilogue.addend + row * epilogue.addend_stride + column;
      tile.result = &result(row, column);
      tile.ahead = tile.left.words + left.group_stride + std::min(column / kPanelColumns, kTileRows - 1) * fetched;
      if (columns % kLanes == 0) {
        multiply_tile<Format>(tile, rows, columns / kLanes);
      } else {
        multiply_ragged_tile<Format>(tile, rows, columns);
      }
      tile.right.words += right.group_stride;
    }
  }
}

template <class Format>
double spin(int64_t repeats) {
  using Sum = Format::Sum;
  constexpr int kChains = kTileRows * kTileVectors;
  Words operand = hn::Set(kWords, 0x3C003C00);  // An ordinary number in every format.
  Sum sums[kChains];
  HWY_UNROLL(24)
  for (Sum& sum : sums) sum = hn::Zero(hn::DFromV<Sum>());
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    HWY_UNROLL(24)
    for (Sum& sum : sums) {
      pin(operand);
      sum = Format::multiply_add(operand, operand, sum);
      pin(sum);
    }
  }
  return 2.0 * kChains * kLanes * Format::kStepDepth * static_cast<double>(repeats);
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
