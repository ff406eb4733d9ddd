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
  int64_t ahead_stride;
};

inline constexpr int kUnrolledSteps = 4;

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

  // Two bases and a stride reach all six rows with x86's addressing modes.
  const int64_t line_stride = tile.left.line_stride;
  const int64_t left_step = tile.left.step_stride;
  const int64_t right_step = tile.right.step_stride;
  const Word* upper = tile.left.words;
  const Word* lower = upper + 3 * line_stride;
  const Word* right = tile.right.words;
  const auto step = [&]() HWY_ATTR __attribute__((always_inline)) {
    Words columns[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) columns[v] = hn::LoadU(kWords, right + v * kLanes);
    HWY_UNROLL(6)
    for (int row = 0; row < kRows; ++row) {
      Word word = 0;  // Copied, because a float32 operand may be read in place.
      hwy::CopyBytes<sizeof(Word)>((row < 3 ? upper : lower) + row % 3 * line_stride, &word);
      const Words broadcast = hn::Set(kWords, word);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[row][v] = Format::multiply_add(broadcast, columns[v], sums[row][v]);
    }
    upper += left_step;
    lower += left_step;
    right += right_step;
    asm("" : "+r"(upper), "+r"(lower), "+r"(right));  // Or each unrolled address gets a register of its own.
  };
  const Word* ahead = tile.ahead;
  int64_t left_to_do = tile.steps;
  for (; left_to_do >= kUnrolledSteps; left_to_do -= kUnrolledSteps, ahead += tile.ahead_stride) {
    hwy::Prefetch(ahead);
    HWY_UNROLL(4)
    for (int i = 0; i < kUnrolledSteps; ++i) step();
  }
  for (; left_to_do > 0; --left_to_do) step();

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
  const int64_t share = left.group_stride / ceil_div(result.columns, kPanelColumns);
  Tile tile{left, right, steps, epilogue, nullptr, result.stride};
  tile.ahead_stride = std::min(kLineFloats, ceil_div(share * kUnrolledSteps, steps));
  for (int64_t row = 0; row < result.rows; row += kTileRows, tile.left.words += left.group_stride) {
    const int64_t rows = std::min(kTileRows, result.rows - row);
    if constexpr (Format::kScaled) tile.left.scales = left.scales + row;
    tile.right.words = right.words;
    tile.ahead = tile.left.words + left.group_stride;
    for (int64_t column = 0; column < result.columns; column += kPanelColumns) {
      const int64_t columns = std::min(kPanelColumns, result.columns - column);
      if constexpr (Format::kScaled) tile.right.scales = right.scales + column;
      if (epilogue.addend != nullptr) tile.epilogue.addend = epilogue.addend + row * epilogue.addend_stride + column;
      tile.result = &result(row, column);
      if (columns % kLanes == 0) {
        multiply_tile<Format>(tile, rows, columns / kLanes);
      } else {
        multiply_ragged_tile<Format>(tile, rows, columns);
      }
      tile.right.words += right.group_stride;
      tile.ahead += share;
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
