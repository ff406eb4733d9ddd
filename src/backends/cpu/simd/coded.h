// Products with quantized weights, in integers. The weights keep their codes and scales, and only the activations are
// rounded: to bytes, with a scale for every 32.
#pragma once

#include "core/codes.h"
#include "core/matrix.h"

namespace treadle::cpu {

inline constexpr int64_t kBlockDepth = 32;

// A left operand's row is a run of these. Each array is for the first half, the second half, and the whole.
struct ByteBlock {
  std::array<int8_t, kBlockDepth> codes;
  float scale;
  // Of the codes, in the form that the instruction set sums in. Weights' codes are unsigned, and this takes their zero
  // out.
  std::array<int32_t, 3> minus_sums;
  std::array<float, 3> totals;  // Of the values, for weights with offsets.
  float unused;
};

// A weight [lines, depth] in the one layout that serves both prefill and decoding. A strip of lines is a run of blocks,
// each of which has, for each vector of lines in turn:
//   codes    `bits` vectors. They hold 8 steps of 4 codes for each line, as a plane of low bits and one of high bits
// and then, for the whole strip and in float16, each group's scales and any offsets.
struct CodedMatrix {
  DType dtype;
  int64_t lines;
  int64_t depth;
  int64_t strip_lines;
  std::byte* data = nullptr;

  static constexpr int64_t line_block_bytes(CodeForm form) {
    return form.bits * kBlockDepth / 8 + kBlockDepth / form.group * (form.levels == Levels::kOffset ? 4 : 2);
  }
  int64_t line_bytes() const { return depth / kBlockDepth * line_block_bytes(code_form(dtype)); }
  int64_t strips() const { return (lines + strip_lines - 1) / strip_lines; }
  int64_t bytes() const { return strips() * strip_lines * line_bytes(); }
  // `line` starts a strip.
  std::byte* from(int64_t line) const { return data + line * line_bytes(); }
};

constexpr size_t quantized_index(DType dtype) { return static_cast<size_t>(dtype) - static_cast<size_t>(DType::kQ8_0); }
constexpr DType quantized_type(size_t index) { return static_cast<DType>(static_cast<size_t>(DType::kQ8_0) + index); }
inline constexpr size_t kQuantizedTypes = quantized_index(DType::kTQ2_0) + 1;

struct Epilogue;
struct Lines;

struct CodedRoutines {
  // Of one strip. `source` has its lines one after another.
  void (*pack)(const Codes& source, int64_t depth, std::byte* strip);
  // Of one strip, as floats with a column for each line. The rows are its depth from `first` on, in multiples of 4.
  void (*unpack)(const std::byte* strip, int64_t first, Matrix<float> out);
  // `left` has a row of blocks for each of the result's rows, and can be read up to a whole tile.
  void (*multiply)(Matrix<const ByteBlock> left, const std::byte* strips, const Epilogue& epilogue,
                   Matrix<float> result);
  bool loses_to_int16;  // Given enough rows to pay for unpacking.
};

// For a frozen weight of any type, in either direction. It is rounded to bytes a block at a time, within bounds that
// make the product quick on every instruction set.
inline constexpr DType kRecodedType = DType::kQ8_0;

struct RecodingRoutines {
  void (*round_left)(Matrix<const float> source, const Lines& out);
  // `source` can be read for a whole strip of lines.
  void (*recode_strip)(Matrix<const float> source, bool lines_are_rows, std::byte* strip);
  decltype(CodedRoutines::multiply) multiply;
};

}  // namespace treadle::cpu
