// The vector routines of one instruction set. Each runs on one thread and takes any size. All that is compiled once
// for each instruction set is behind this table; blocking, threading and memory are ordinary code.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "backends/cpu/simd/cache.h"
#include "backends/cpu/simd/coded.h"
#include "backends/cpu/simd/scan.h"
#include "core/matrix.h"
#include "graph/backend.h"
#include "ops/expression.h"

namespace treadle::cpu {

// A product steps through its depth a word at a time: one float, or two consecutive 16-bit numbers.
using Word = uint32_t;

// A tile of a product is 6 rows by 2 vectors, or by 4 where there are 32 registers. With the right operand's vectors,
// a broadcast and a temporary, that takes 16 of 16 registers, or 30 of 32.
inline constexpr int64_t kTileRows = 6;
// A tile's rows of the left operand then take 12 KiB, and stay in the level-1 cache while the right operand streams by.
inline constexpr int64_t kMaxSteps = 512;
inline constexpr int64_t kMaxLanes = 16;

// An operand of a product, in groups of lines: kTileRows rows of the left one, or a panel of columns of the right one.
// Word s of line i of group g is at g * group_stride + i * line_stride + s * step_stride. In a right operand
// line_stride is 1, and a panel can be read in whole vectors.
struct Lines {
  Word* words = nullptr;
  int64_t group_stride = 0;
  int64_t line_stride = 0;
  int64_t step_stride = 0;
  float* scales = nullptr;  // For int16: what one unit is worth in each line.
};

// result = scale * product + addend_scale * addend
struct Epilogue {
  float scale = 1;
  const float* addend = nullptr;  // May be the result itself.
  int64_t addend_stride = 0;
  float addend_scale = 1;
};

struct ProductRoutines {
  int64_t step_depth;  // Numbers in a word.

  // These take at most kMaxSteps words of depth. "Rows" means that each row of the source is a line.
  void (*pack_left_rows)(Matrix<const float> source, const Lines& out);     // step_stride is 1.
  void (*pack_left_columns)(Matrix<const float> source, const Lines& out);  // line_stride is 1.
  void (*pack_right_rows)(Matrix<const float> source, const Lines& out);
  void (*pack_right_columns)(Matrix<const float> source, const Lines& out);
  // Of one panel, as floats with a column for each line. The rows are its depth from `first` on, which starts a word,
  // and `out` has room for whole words.
  void (*unpack_right)(const Lines& panel, int64_t first, Matrix<float> out);

  void (*multiply)(const Lines& left, const Lines& right, int64_t steps, const Epilogue& epilogue,
                   Matrix<float> result);
  // Multiplies and adds in registers only. Returns the number of operations.
  double (*spin)(int64_t repeats);
};

// One tile of attention scores, transposed: a row for each key and a column for each query. Rows are whole vectors, and
// the arrays here have an element for each column.
struct ScoreTile {
  Matrix<float> scores;  // Dot products, as yet unscaled.
  int32_t first_key;
  const int32_t* begin;  // A query sees the keys from `begin` up to `end`.
  const int32_t* end;
  float scale;
  float soft_cap;
};

struct AdamWStep {
  float* weight;
  float* gradient;
  float* mean;
  float* variance;
  float gradient_scale;
  float beta1;
  float beta2;
  float epsilon;
  float variance_correction;
  float rate;    // With the mean's bias correction in it.
  float shrink;  // 1 - learning rate * weight decay.
};

// Floats in half their size, each within 1/65,000 of the block's largest.
struct ShortBlock {
  static constexpr int64_t kSize = 64;

  std::array<int16_t, kSize> codes;
  float scale;
};

struct Exponentials {
  float largest;
  float sum;
};

struct Simd {
  std::string_view name;
  int64_t lanes;
  int64_t panel_columns;
  int64_t strip_lines;  // Of a quantized weight.
  Precision fastest;
  std::array<ProductRoutines, 3> products;  // By Precision.
  std::array<CodedRoutines, kQuantizedTypes> coded;
  void (*round_to_bytes)(Matrix<const float> source, const Lines& out);  // A line is a run of ByteBlock.
  RecodingRoutines recoding;
  double (*spin_bytes)(int64_t repeats);
  std::array<ScanRoutines, 2> scans;  // Without and with b.

  // `out` may be `a` or `b`. Not for kInput, kConstant or kGroupSum.
  void (*apply)(Opcode opcode, const float* a, const float* b, float* out, int64_t count);
  // Between `groups` runs of `size` floats and one float for each.
  void (*sum_groups)(const float* x, int64_t groups, int64_t size, float* sums);
  void (*spread)(const float* values, int64_t groups, int64_t size, float* out);
  // out = Σ_i a[i] * b[i], over `pairs` pairs of arrays.
  void (*sum_products)(const float* const* a, const float* const* b, int64_t pairs, float* out, int64_t count);
  float (*dot)(const float* a, const float* b, int64_t count);
  void (*dot_rows)(Matrix<const float> rows, const float* x, float scale, float* out);
  void (*scale)(const float* x, float factor, float* out, int64_t count);
  // `to` may be wider by less than a vector, if its rows are whole vectors; that part becomes zero.
  void (*copy_rows)(Matrix<const float> from, Matrix<float> to);
  void (*narrow_to_bf16)(const float* x, uint16_t* out, int64_t count);
  void (*scale_bf16)(const uint16_t* x, float factor, float* out, int64_t count);
  // `count` is a multiple of ShortBlock's size.
  void (*shorten)(const float* x, ShortBlock* out, int64_t count);
  void (*lengthen)(const ShortBlock* x, float* out, int64_t count);
  // Replaces each x by exp(x - largest), where largest is at least `floor`.
  Exponentials (*exponentiate)(float* x, int64_t count, float floor);

  void (*rms_norm)(Matrix<const float> x, const float* gain, float epsilon, Matrix<float> y);
  // Adds to dgain.
  void (*rms_norm_gradient)(Matrix<const float> x, const float* gain, Matrix<const float> dy, float epsilon,
                            Matrix<float> dx, float* dgain);
  // For one token: x and y have a row for each head, and `turns` is 2 * pairs long.
  void (*rope)(Matrix<const float> x, const float* turns, int64_t pairs, float sine_sign, Matrix<float> y);
  void (*adamw)(const AdamWStep& step, int64_t count);

  // One step of the online softmax. Scores become exp(score - largest), and `rescale` is what sums over earlier tiles
  // must be multiplied by; `sum` has been.
  void (*softmax_tile)(const ScoreTile& tile, float* largest, float* sum, float* rescale);
  // Scores become probabilities, and `gradients` (laid out like them) goes from theirs to the dot products'.
  void (*softmax_gradient_tile)(const ScoreTile& tile, const float* log_sum, const float* mean_gradient,
                                float* gradients);
  std::array<CacheRoutines, 2> caches;  // Of float32 and of f16.

  const CacheRoutines& cache(DType dtype) const { return caches[dtype == DType::kF16 ? 1 : 0]; }
  const ProductRoutines& at(Precision precision) const { return products.at(static_cast<size_t>(precision)); }
};

// Those that this processor runs, the best first.
std::vector<Simd> supported_simd();

}  // namespace treadle::cpu
