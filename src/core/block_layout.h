// Where the numbers of a quantized block lie in its bytes. Unpacking and quantizing both follow this table.
#pragma once

#include <array>
#include <cstddef>

#include "core/tensor_type.h"

namespace treadle {

// Fields of `bits` bits, from byte `at` on. They come in stripes of `span` bytes: the first `span` fields are the low
// bits of a stripe's bytes, the next `span` the bits above those, and so on.
struct BitPlane {
  int at = 0;
  int bits = 0;  // Zero for none.
  int span = 1;
};

// A block has an f16 scale, and perhaps an f16 offset after it. In a block of 256 other than TQ2_0's, each group
// multiplies those by small whole numbers of its own, and subtracts the offset.
struct BlockLayout {
  int elements;
  int bytes;
  int scale_at;
  int factors_at;
  BitPlane low;  // Of the codes.
  BitPlane high;
};

inline constexpr std::array<BlockLayout, 13> kBlockLayouts = {{
    {32, 34, 0, 0, {2, 8, 32}},                      // q8_0, whose codes are signed
    {32, 18, 0, 0, {2, 4, 16}},                      // q4_0
    {32, 20, 0, 0, {4, 4, 16}},                      // q4_1
    {32, 22, 0, 0, {6, 4, 16}, {2, 1, 1}},           // q5_0
    {32, 24, 0, 0, {8, 4, 16}, {4, 1, 1}},           // q5_1
    {256, 84, 80, 0, {16, 2, 32}},                   // q2_k
    {256, 110, 108, 96, {32, 2, 32}, {0, 1, 32}},    // q3_k
    {256, 144, 0, 4, {16, 4, 32}},                   // q4_k
    {256, 176, 0, 4, {48, 4, 32}, {16, 1, 32}},      // q5_k
    {256, 210, 208, 192, {0, 4, 64}, {128, 2, 32}},  // q6_k
    {32, 18, 0, 0, {2, 4, 16}},                      // iq4_nl
    {256, 136, 0, 2, {8, 4, 16}},                    // iq4_xs
    {256, 66, 64, 0, {0, 2, 32}},                    // tq2_0
}};

constexpr const BlockLayout& block_layout(DType dtype) {
  return kBlockLayouts.at(static_cast<size_t>(dtype) - static_cast<size_t>(DType::kQ8_0));
}

// Field `index` of a plane is in this byte, from this bit up.
struct FieldPlace {
  int byte;
  int shift;
};

constexpr FieldPlace field_place(BitPlane plane, int index) {
  const int stripe = plane.span * 8 / plane.bits;
  return {plane.at + index / stripe * plane.span + index % plane.span, index % stripe / plane.span * plane.bits};
}

}  // namespace treadle
