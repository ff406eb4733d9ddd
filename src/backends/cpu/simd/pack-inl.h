// Rounds the operands of products and lays them out in the order that tiles read them.
#if defined(TREADLE_SIMD_PACK) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_SIMD_PACK
#undef TREADLE_SIMD_PACK
#else
#define TREADLE_SIMD_PACK
#endif

#include <hwy/cache_control.h>

#include "backends/cpu/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace treadle::cpu::HWY_NAMESPACE {

// Writes whole vectors of words, with zeros past the row's end, and returns the row's unit. A row that
// comes soon is `ahead` floats on.
template <class Format>
HWY_INLINE float pack_row(const float* row, int64_t depth, Word* out, int64_t ahead) {
  constexpr int64_t kSpan = Format::kStepDepth * kLanes;
  Floats unit = splat(1);
  if constexpr (Format::kScaled) unit = Format::unit(splat(dot(row, row, depth)));
  const Floats factor = hn::Div(splat(1), unit);
  const auto put = [&](Floats a, Floats b) HWY_ATTR {
    hn::StoreU(Format::kScaled ? Format::in_order(hn::Mul(a, factor), hn::Mul(b, factor)) : Format::in_order(a, b),
               kWords, out);
    out += kLanes;
  };
  int64_t k = 0;
  for (; k + kSpan <= depth; k += kSpan) {
    for (int64_t line = 0; line < kSpan; line += kLineFloats) hwy::Prefetch(row + ahead + k + line);
    put(load(row + k), load(row + k + kSpan - kLanes));
  }
  if (k < depth) {
    const int64_t first = std::min(kLanes, depth - k);
    put(hn::LoadN(kFloats, row + k, first), hn::LoadN(kFloats, row + k + first, depth - k - first));
  }
  return hn::GetLane(unit);
}

template <class Format>
void pack_left_rows(Matrix<const float> source, const Lines& out) {
  for (int64_t row = 0; row < source.rows; ++row) {
    Word* line = out.words + row / kTileRows * out.group_stride + row % kTileRows * out.line_stride;
    const float unit = pack_row<Format>(source.row(row), source.columns, line, 2 * source.stride);
    if constexpr (Format::kScaled) out.scales[row] = unit;
  }
}

// Block b of the result is the 4 words at `from + 4 * b * stride`.
template <int kBlock = kLanes / 4 - 1>
HWY_INLINE Words gather_blocks(const Word* from, int64_t stride) {
  const auto block = hn::LoadU(hn::Full128<Word>(), from + stride * 4 * kBlock);
  if constexpr (kBlock == 0) {
    return hn::ResizeBitCast(kWords, block);
  } else {
    return hn::InsertBlock<kBlock>(gather_blocks<kBlock - 1>(from, stride), block);
  }
}

// From 4 words of each of kLanes rows to 4 vectors.
HWY_INLINE void transpose_words(const Word* from, int64_t from_stride, Word* to, int64_t to_stride) {
  const hn::ScalableTag<uint64_t> pairs;
  const Words a = gather_blocks(from, from_stride);
  const Words b = gather_blocks(from + from_stride, from_stride);
  const Words c = gather_blocks(from + 2 * from_stride, from_stride);
  const Words d = gather_blocks(from + 3 * from_stride, from_stride);
  const auto put = [&](Words ab, Words cd, Word* first) HWY_ATTR {
    const auto left = hn::BitCast(pairs, ab);
    const auto right = hn::BitCast(pairs, cd);
    hn::StoreU(hn::BitCast(kWords, hn::InterleaveLower(pairs, left, right)), kWords, first);
    hn::StoreU(hn::BitCast(kWords, hn::InterleaveUpper(pairs, left, right)), kWords, first + to_stride);
  };
  put(hn::InterleaveLower(kWords, a, b), hn::InterleaveLower(kWords, c, d), to);
  put(hn::InterleaveUpper(kWords, a, b), hn::InterleaveUpper(kWords, c, d), to + 2 * to_stride);
}

template <class Format>
void pack_right_rows(Matrix<const float> source, const Lines& out) {
  constexpr int64_t kStride = kMaxSteps + kLineFloats;  // Not a power of two, so rows fall in different cache sets.
  HWY_ALIGN Word stage[kLanes * kStride];
  const int64_t steps = ceil_div(source.columns, Format::kStepDepth);
  for (int64_t first = 0; first < source.rows; first += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const int64_t row = std::min(first + lane, source.rows - 1);  // Spare lanes repeat the last row.
      const float unit = pack_row<Format>(source.row(row), source.columns, stage + lane * kStride, 2 * source.stride);
      if constexpr (Format::kScaled) out.scales[first + lane] = unit;
    }
    Word* to = out.words + first / kPanelColumns * out.group_stride + first % kPanelColumns;
    for (int64_t step = 0; step < steps; step += 4) {
      transpose_words(stage + step, kStride, to + step * kPanelColumns, kPanelColumns);
    }
  }
}

// Columns are packed in bands. A band is wide enough to read memory in long runs, and is whole groups on either side.
inline constexpr int64_t kBandColumns = 384;
// Rows of a band are too far apart for the hardware's prefetcher.
inline constexpr int64_t kRowsAhead = 8;

// Calls put(step, column, words) for each step of a band in turn, and finish(step) after each.
template <class Format, class Put, class Finish>
HWY_INLINE void pack_band(Matrix<const float> band, float* scales, Put put, Finish finish) {
  HWY_ALIGN float factors[kBandColumns];
  static constexpr std::array<float, kBandColumns> kZeros{};
  const auto row_or_zeros = [&](int64_t row) { return row < band.rows ? band.row(row) : kZeros.data(); };
  if constexpr (Format::kScaled) {
    std::ranges::fill(factors, 0.0F);
    for (int64_t row = 0; row < band.rows; row += 4) {
      const float* rows[4] = {band.row(row), row_or_zeros(row + 1), row_or_zeros(row + 2), row_or_zeros(row + 3)};
      const int64_t ahead = kRowsAhead * band.stride;
      for_each_vector(band.columns, [&](auto at) HWY_ATTR {
        Floats sum = load(factors + at.index);
        HWY_UNROLL(4)
        for (const float* from : rows) {
          hwy::Prefetch(from + ahead + at.index);
          sum = hn::MulAdd(at.load(from), at.load(from), sum);
        }
        store(sum, factors + at.index);
      });
    }
    for (int64_t column = 0; column < band.columns; column += kLanes) {
      const Floats unit = Format::unit(load(factors + column));
      store(unit, scales + column);
      store(hn::Div(splat(1), unit), factors + column);
    }
  }
  for (int64_t step = 0; step * Format::kStepDepth < band.rows; ++step) {
    const float* first = band.row(step * Format::kStepDepth);
    const float* second = Format::kStepDepth == 2 ? row_or_zeros(2 * step + 1) : first;
    const int64_t ahead = kRowsAhead * band.stride;
    for_each_vector(band.columns, [&](auto at) HWY_ATTR {
      hwy::Prefetch(first + ahead + at.index);
      if constexpr (Format::kStepDepth == 2) hwy::Prefetch(second + ahead + at.index);
      const Floats factor = Format::kScaled ? load(factors + at.index) : splat(1);
      put(step, at.index, Format::side_by_side(hn::Mul(at.load(first), factor), hn::Mul(at.load(second), factor)));
    });
    finish(step);
  }
}

template <class Format>
void pack_right_columns(Matrix<const float> source, const Lines& out) {
  const int64_t group_stride = out.group_stride;
  for (int64_t first = 0; first < source.columns; first += kBandColumns) {
    Word* words = out.words + first / kPanelColumns * group_stride;
    pack_band<Format>(
        source.column_block(first, std::min(kBandColumns, source.columns - first)), out.scales + first,
        [=](int64_t step, uint64_t column, Words packed) HWY_ATTR {
          hn::StoreU(packed, kWords,
                     words + column / kPanelColumns * group_stride + step * kPanelColumns + column % kPanelColumns);
        },
        [](int64_t /*step*/) {});
  }
}

template <class Format>
void unpack_right(const Lines& panel, int64_t first, Matrix<float> out) {
  const Word* words = panel.words + first / Format::kStepDepth * kPanelColumns;
  for (int64_t row = 0; row < out.rows; row += Format::kStepDepth, words += kPanelColumns) {
    for (int64_t line = 0; line < kPanelColumns; line += kLanes) {
      const Floats unit = Format::kScaled ? load(panel.scales + line) : splat(1);
      HWY_UNROLL(2)
      for (int i = 0; i < Format::kStepDepth; ++i) {
        store(hn::Mul(Format::number(hn::LoadU(kWords, words + line), i), unit), &out(row + i, line));
      }
    }
  }
}

// Groups of 6 are not whole vectors, so steps are staged and then dealt out, 8 at a time: 3 cache lines to a group.
template <class Format>
void pack_left_columns(Matrix<const float> source, const Lines& out) {
  constexpr int64_t kStaged = 8;
  HWY_ALIGN Word stage[kStaged][kBandColumns] = {};
  const int64_t steps = ceil_div(source.rows, Format::kStepDepth);
  for (int64_t first = 0; first < source.columns; first += kBandColumns) {
    const int64_t columns = std::min(kBandColumns, source.columns - first);
    pack_band<Format>(
        source.column_block(first, columns), out.scales + first,
        [&](uint64_t step, int64_t column, Words packed)
            HWY_ATTR { hn::Store(packed, kWords, &stage[step % kStaged][column]); },
        [&](int64_t step) HWY_ATTR {
          if (step % kStaged != kStaged - 1 && step != steps - 1) return;
          Word* to = out.words + first / kTileRows * out.group_stride + step / kStaged * kStaged * kTileRows;
          for (int64_t column = 0; column < columns; column += kTileRows, to += out.group_stride) {
            HWY_UNROLL(8)
            for (int64_t i = 0; i < kStaged; ++i) {
              hwy::CopyBytes<kTileRows * sizeof(Word)>(&stage[i][column], to + i * kTileRows);
            }
          }
        });
  }
}

}  // namespace treadle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
