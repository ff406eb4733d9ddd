// Reads a matrix in any form that lowering/stored.h gives it. Most kernels need only stored_row() and stored_eight().
//
// A row of 16-bit numbers is padded with zeros to 16 bytes. Scaled halves are followed by the row's float32 scale.
// A row of codes has three parts, each padded likewise:
//   low plane    2, 4 or 8 bits of each code. Codes of 8 bits are signed
//   high plane   the 1 or 2 bits that remain, if any do
//   scales       for each group of 16 or 32 codes, a float16 scale and any offset
// A step is four consecutive codes, one in each byte of a word. In a plane of n bits a word holds 8 / n steps, the
// first in each byte's lowest bits, so a shift and a mask give an operand of an integer dot product. A block is 8
// steps.
#ifndef STORED_INC
#define STORED_INC

#include "quads.inc"

FOLDED(stored_form, 4)
PARAMETER(int, stored_columns)
PARAMETER(int, stored_row_words)
PARAMETER(int, stored_high_plane)  // Words from a row's start.
PARAMETER(int, stored_scales)      // Likewise.

CONSTANT uint kStoredFloats = 0U;
CONSTANT uint kStoredAlignedFloats = 1U;
CONSTANT uint kStoredHalves = 2U;
CONSTANT uint kStoredScaledHalves = 3U;
CONSTANT uint kStoredBF16 = 4U;
CONSTANT uint kStoredCodes = 5U;

// As in core/codes.h.
CONSTANT uint kCentredLevels = 0U;
CONSTANT uint kOffsetLevels = 1U;
CONSTANT uint kNonlinearLevels = 2U;
// Its table of nonlinear levels, as signed bytes.
CONSTANT uint kFirstLevels = 0xBFAD9881U;
CONSTANT uint kSecondLevels = 0xF6EADDCFU;
CONSTANT uint kThirdLevels = 0x26190D01U;
CONSTANT uint kFourthLevels = 0x71594535U;

FN uint stored_encoding() { return stored_form(0); }
FN int stored_bits() { return int(stored_form(1)); }
FN int stored_group() { return int(stored_form(2)); }
FN uint stored_levels() { return stored_form(3); }

FN Words stored_row(Words matrix, int row) { return ROW(Words, matrix, row, stored_row_words); }

FN int low_plane_bits(int bits) { return bits == 8 ? 8 : (bits >= 4 ? 4 : 2); }
FN bool may_have_two_groups(int bits) { return bits < 4 || bits == 6; }  // In a block.

// `word` is the one that holds the step.
FN uint step_in_plane(uint word, int step_index, int width) {
  return (word >> (step_index * width & 7)) & (((1U << width) - 1U) * 0x01010101U);
}

// The low four bits of each byte become its level.
FN uint nonlinear_levels(uint codes) {
  uint levels = 0U;
  UNROLL for (int at = 0; at < 32; at += 8) {
    const uint code = codes >> at;
    const uint negative = (code & 4U) == 0U ? kFirstLevels : kSecondLevels;
    const uint positive = (code & 4U) == 0U ? kThirdLevels : kFourthLevels;
    levels |= ((((code & 8U) == 0U ? negative : positive) >> (code & 3U) * 8U) & 0xFFU) << at;
  }
  return levels;
}

// A step's four codes, from the words of the two planes that hold it.
FN uint step_codes(uint low, uint high, int step_index, int bits) {
  const int low_bits = low_plane_bits(bits);
  return step_in_plane(low, step_index, low_bits) | step_in_plane(high, step_index, bits - low_bits) << low_bits;
}

// scale * level + offset, for four signed bytes. As the low bits of the float16 1024, a byte needs no conversion from a
// whole number, which many GPUs do at a quarter of their speed.
FN vec4 scaled_levels(uint levels, float scale, float offset) {
  const vec2 even = unpackHalf2x16((levels & 0x00FF00FFU) ^ 0x64806480U);
  const vec2 odd = unpackHalf2x16((levels >> 8 & 0x00FF00FFU) ^ 0x64806480U);
  return fma(vec4(even.x, odd.x, even.y, odd.y), vec4(scale), vec4(offset - (1024.0F + 128.0F) * scale));
}

// The scale and offset of a block's first 16 numbers, and those of its last. A number is scale * level + offset.
FN vec4 block_scales(Words row, int block, int bits) {
  const bool has_offsets = stored_levels() == kOffsetLevels;
  const bool has_two_groups = may_have_two_groups(bits) && stored_group() == 16;
  const int first_half = block * (has_offsets ? 2 : 1) * (has_two_groups ? 2 : 1);
  const int at = stored_scales + (first_half >> 1);
  const vec2 first = unpackHalf2x16(row.at[at] >> (first_half & 1) * 16);
  const vec2 second = has_offsets && has_two_groups ? unpackHalf2x16(row.at[at + 1]) : first;
  const float minus_zero = stored_levels() == kCentredLevels && bits < 8 ? -float(1 << (bits - 1)) : 0.0F;
  const float last_scale = has_two_groups && !has_offsets ? first.y : second.x;
  return vec4(first.x, has_offsets ? first.y : minus_zero * first.x, last_scale,
              has_offsets ? second.y : minus_zero * last_scale);
}

FN void eight_from_codes(Words row, int column, INOUT(vec4, first), INOUT(vec4, second)) {
  const int bits = stored_bits();
  const int low_bits = low_plane_bits(bits);
  const int step_index = column >> 2;
  const int at = step_index * low_bits >> 3;
  const uint low = row.at[at];
  const uint next_low = bits == 8 ? row.at[at + 1] : low;
  const uint high = bits > low_bits ? row.at[stored_high_plane + (step_index * (bits - low_bits) >> 3)] : 0U;
  const vec4 scales = block_scales(row, column >> 5, bits);
  uvec2 levels = uvec2(step_codes(low, high, step_index, bits), step_codes(next_low, high, step_index + 1, bits));
  if (stored_levels() == kNonlinearLevels) levels = uvec2(nonlinear_levels(levels.x), nonlinear_levels(levels.y));
  const float scale = (column & 16) == 0 ? scales.x : scales.z;
  const float offset = (column & 16) == 0 ? scales.y : scales.w;
  first = scaled_levels(levels.x, scale, offset);
  second = scaled_levels(levels.y, scale, offset);
}

FN vec4 four_halves(uint first, uint second) {
  const vec2 low = unpackHalf2x16(first);
  const vec2 high = unpackHalf2x16(second);
  return vec4(low.x, low.y, high.x, high.y);
}

FN vec4 four_bf16(uint first, uint second) {
  return vec4(uintBitsToFloat(first << 16), uintBitsToFloat(first & 0xFFFF0000U), uintBitsToFloat(second << 16),
              uintBitsToFloat(second & 0xFFFF0000U));
}

FN bool stored_in_pairs() { return stored_encoding() > kStoredAlignedFloats && stored_encoding() < kStoredCodes; }

// `pairs` are 16-bit numbers from `row`.
FN void eight_from_pairs(Words row, uvec4 pairs, INOUT(vec4, first), INOUT(vec4, second)) {
  if (stored_encoding() == kStoredBF16) {
    first = four_bf16(pairs.x, pairs.y);
    second = four_bf16(pairs.z, pairs.w);
    return;
  }
  first = four_halves(pairs.x, pairs.y);
  second = four_halves(pairs.z, pairs.w);
  if (kNarrowIsHalf && stored_encoding() == kStoredScaledHalves) {
    const float scale = uintBitsToFloat(row.at[stored_scales]);
    first = first * scale;
    second = second * scale;
  }
}

// The numbers from `column` on, which is a multiple of 8 and less than stored_columns. Those past the row's end are 0.
FN void stored_eight(Words row, int column, INOUT(vec4, first), INOUT(vec4, second)) {
  if (stored_in_pairs()) {
    eight_from_pairs(row, Word4s(row).at[column >> 3], first, second);
  } else if (stored_encoding() == kStoredCodes) {
    eight_from_codes(row, column, first, second);
  } else {
    first = load_quad(Floats(row), column, stored_columns, stored_encoding() == kStoredAlignedFloats);
    second = load_quad(Floats(row), column + 4, stored_columns, stored_encoding() == kStoredAlignedFloats);
  }
}

#endif
