// What all quantized encodings have in common: small whole numbers, with a scale for each group of them. Reading
// floats and packing for a device both start from this form, so each encoding is decoded in one place.
#pragma once

#include <array>
#include <cstddef>

#include "core/tensor_type.h"

namespace treadle {

// What a code c, from 0 to 2^bits - 1, is worth.
enum class Levels : uint8_t {
  kCentred,    // scale * (c - 2^(bits - 1))
  kOffset,     // scale * c + offset
  kNonlinear,  // scale * kNonlinearLevels[c]
};

inline constexpr std::array<int8_t, 16> kNonlinearLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                            1,    13,   25,  38,  53,  69,  89,  113};

struct CodeForm {
  int bits;
  int64_t group;  // 16 or 32.
  Levels levels;

  bool operator==(const CodeForm&) const = default;
};

constexpr CodeForm code_form(DType dtype) {
  using enum Levels;
  constexpr std::array<CodeForm, 13> kForms = {{
      {8, 32, kCentred},    // q8_0
      {4, 32, kCentred},    // q4_0
      {4, 32, kOffset},     // q4_1
      {5, 32, kCentred},    // q5_0
      {5, 32, kOffset},     // q5_1
      {2, 16, kOffset},     // q2_k
      {3, 16, kCentred},    // q3_k
      {4, 32, kOffset},     // q4_k
      {5, 32, kOffset},     // q5_k
      {6, 16, kCentred},    // q6_k
      {4, 32, kNonlinear},  // iq4_nl
      {4, 32, kNonlinear},  // iq4_xs
      {2, 32, kOffset},     // tq2_0
  }};
  return kForms.at(static_cast<size_t>(dtype) - static_cast<size_t>(DType::kQ8_0));
}

struct Codes {
  uint8_t* codes;  // One for each element, in order.
  float* scales;   // One for each group.
  float* offsets;  // Likewise, and only for Levels::kOffset.
};

// `count` elements, which are whole blocks.
void unpack_codes(DType dtype, const std::byte* blocks, int64_t count, const Codes& out);

}  // namespace treadle
