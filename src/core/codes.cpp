#include "core/codes.h"

#include <cassert>
#include <cstring>
#include <utility>

#include "core/block_layout.h"
#include "core/half.h"

namespace treadle {
namespace {

// The compiler's own vectors, which need no choice of instruction set: x86-64 and Arm both have this size.
using SixteenBytes = uint8_t __attribute__((vector_size(16)));
using TwoWords = uint64_t __attribute__((vector_size(16)));

template <class T>
T load_unaligned(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

// Byte i of entry n is bit i of n.
constexpr std::array<uint64_t, 256> kBitsAsBytes = [] {
  std::array<uint64_t, 256> table{};
  for (uint64_t bits = 0; bits < table.size(); ++bits) {
    for (int i = 0; i < 8; ++i) table[bits] |= (bits >> i & 1) << 8 * i;
  }
  return table;
}();

// Fields `first` to `first + 15`, each moved up by kUp bits. Shifting whole words is safe as the mask follows.
template <BitPlane kPlane, int kUp>
SixteenBytes sixteen_fields(const uint8_t* block, int first) {
  const auto [byte, shift] = field_place(kPlane, first);
  if constexpr (kPlane.span == 1) {
    static_assert(kPlane.bits == 1);
    return std::bit_cast<SixteenBytes>(TwoWords{kBitsAsBytes[block[byte]], kBitsAsBytes[block[byte + 1]]} << kUp);
  } else {
    constexpr uint8_t kMask = ((1 << kPlane.bits) - 1) << kUp;
    return std::bit_cast<SixteenBytes>(load_unaligned<TwoWords>(block + byte) >> shift << kUp) & kMask;
  }
}

template <DType kType>
void unpack_block_codes(const uint8_t* block, uint8_t* codes) {
  constexpr BlockLayout kLayout = block_layout(kType);
#pragma GCC unroll 16
  for (int first = 0; first < kLayout.elements; first += 16) {
    SixteenBytes part = sixteen_fields<kLayout.low, 0>(block, first);
    if constexpr (kLayout.high.bits > 0) part |= sixteen_fields<kLayout.high, kLayout.low.bits>(block, first);
    if constexpr (kType == DType::kQ8_0) part ^= 0x80;
    std::memcpy(codes + first, &part, sizeof(part));
  }
}

// What a group multiplies its block's scale and offset by.
struct GroupFactors {
  int scale = 1;
  int offset = 1;
};

template <DType kType>
GroupFactors group_factors(const uint8_t* block, int group) {
  using enum DType;
  const uint8_t* bytes = block + block_layout(kType).factors_at;
  const auto field = [&](BitPlane plane) {
    const auto [byte, shift] = field_place(plane, group);
    return bytes[byte] >> shift & ((1 << plane.bits) - 1);
  };
  if constexpr (kType == kQ2_K) return {bytes[group] & 15, -(bytes[group] >> 4)};
  if constexpr (kType == kQ3_K) return {(field({0, 4, 8}) | field({8, 2, 4}) << 4) - 32};
  if constexpr (kType == kIQ4_XS) return {(field({2, 4, 1}) | field({0, 2, 1}) << 4) - 32};
  if constexpr (kType == kQ6_K) return {static_cast<int8_t>(bytes[group])};
  if constexpr (kType == kQ4_K || kType == kQ5_K) {
    // Six bits each. The last four groups keep their top two above those of the first four.
    if (group < 4) return {bytes[group] & 63, -(bytes[group + 4] & 63)};
    return {(bytes[group + 4] & 15) | bytes[group - 4] >> 6 << 4, -(bytes[group + 4] >> 4 | bytes[group] >> 6 << 4)};
  }
  return {};
}

template <DType kType>
void unpack_blocks(const uint8_t* __restrict block, int64_t count, uint8_t* __restrict codes, float* __restrict scales,
                   float* __restrict offsets) {
  constexpr BlockLayout kLayout = block_layout(kType);
  constexpr bool kHasOffset = code_form(kType).levels == Levels::kOffset;
  constexpr int kGroups = kLayout.elements / code_form(kType).group;
  for (; count > 0; count -= kLayout.elements, block += kLayout.bytes, codes += kLayout.elements) {
    unpack_block_codes<kType>(block, codes);
    const float scale = half_to_float(load_unaligned<uint16_t>(block + kLayout.scale_at));
    float offset = -scale;  // TQ2_0's.
    if constexpr (kHasOffset && kType != DType::kTQ2_0) {
      offset = half_to_float(load_unaligned<uint16_t>(block + kLayout.scale_at + 2));
    }
#pragma GCC unroll 16
    for (int group = 0; group < kGroups; ++group) {
      const GroupFactors factors = group_factors<kType>(block, group);
      *scales++ = scale * factors.scale;
      if constexpr (kHasOffset) *offsets++ = offset * factors.offset;
    }
  }
}

template <size_t... kIndex>
constexpr auto block_unpackers(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{unpack_blocks<static_cast<DType>(static_cast<size_t>(DType::kQ8_0) + kIndex)>...};
}

}  // namespace

void unpack_codes(DType dtype, const std::byte* blocks, int64_t count, const Codes& out) {
  static constexpr auto kUnpackers = block_unpackers(std::make_index_sequence<kBlockLayouts.size()>());
  assert(count % block_elements(dtype) == 0);
  kUnpackers.at(static_cast<size_t>(dtype) - static_cast<size_t>(DType::kQ8_0))(
      reinterpret_cast<const uint8_t*>(blocks), count, out.codes, out.scales, out.offsets);
}

}  // namespace treadle
