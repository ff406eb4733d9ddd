#include "core/host_tensor.h"

#include <hwy/base.h>

#include <algorithm>
#include <cassert>
#include <cstring>
#include <utility>

#include "core/codes.h"
#include "core/half.h"
#include "core/quantize.h"

namespace treadle {
namespace {

template <class T>
struct OwnedValues final : HostMemory {
  explicit OwnedValues(std::vector<T> owned) : values(std::move(owned)) {}
  std::vector<T> values;
};

template <class T>
HostTensor own(TensorType type, std::vector<T> values) {
  assert(type.size() == std::ssize(values));
  const auto memory = std::make_shared<OwnedValues<T>>(std::move(values));
  return {std::move(type), reinterpret_cast<const std::byte*>(memory->values.data()), memory};
}

// Whole blocks of any encoding.
constexpr int64_t kDecodedRun = 256;

// In runs of a fixed length, which vectorise.
template <class T, class Convert>
void widen(const std::byte* from, std::span<float> out, Convert convert) {
  constexpr size_t kLanes = 16;
  std::array<T, kLanes> elements;
  size_t first = 0;
  for (; first + kLanes <= out.size(); first += kLanes) {
    std::memcpy(elements.data(), from + first * sizeof(T), sizeof(elements));
    for (size_t i = 0; i < kLanes; ++i) out[first + i] = convert(elements[i]);
  }
  for (; first < out.size(); ++first) {
    std::memcpy(elements.data(), from + first * sizeof(T), sizeof(T));
    out[first] = convert(elements[0]);
  }
}

// `count` is whole blocks, and at most kDecodedRun.
void dequantize(DType dtype, const std::byte* blocks, int64_t count, float* __restrict out) {
  constexpr int64_t kLeastGroup = 16;
  std::array<uint8_t, kDecodedRun> codes;
  std::array<float, kDecodedRun / kLeastGroup> scales;
  std::array<float, kDecodedRun / kLeastGroup> offsets{};
  unpack_codes(dtype, blocks, count, {codes.data(), scales.data(), offsets.data()});
  const CodeForm form = code_form(dtype);
  const int zero = form.levels == Levels::kCentred ? 1 << (form.bits - 1) : 0;
  for (int64_t first = 0; first < count; first += kLeastGroup) {
    const int64_t group = form.group == kLeastGroup ? first / kLeastGroup : first / (2 * kLeastGroup);
    const float scale = scales[group];
    const float offset = offsets[group];
    if (form.levels == Levels::kNonlinear) {
      for (int64_t i = 0; i < kLeastGroup; ++i) out[first + i] = scale * kNonlinearLevels[codes[first + i]];
    } else {
      for (int64_t i = 0; i < kLeastGroup; ++i) out[first + i] = scale * (codes[first + i] - zero) + offset;
    }
  }
}

void read_quantized(DType dtype, const std::byte* blocks, int64_t first, std::span<float> out) {
  const int64_t block = block_elements(dtype);
  while (!out.empty()) {
    const int64_t skipped = first % block;
    const std::byte* from = blocks + bytes_for(dtype, first - skipped);
    int64_t count = std::min(kDecodedRun, std::ssize(out) / block * block);
    if (skipped == 0 && count > 0) {
      dequantize(dtype, from, count, out.data());
    } else {
      std::array<float, kDecodedRun> whole;
      dequantize(dtype, from, block, whole.data());
      count = std::min(block - skipped, std::ssize(out));
      std::copy_n(&whole[skipped], count, out.data());
    }
    first += count;
    out = out.subspan(count);
  }
}

template <class T>
void narrow(std::span<const float> values, std::byte* out) {
  for (size_t i = 0; i < values.size(); ++i) {
    const T element = hwy::ConvertScalarTo<T>(values[i]);
    hwy::CopyBytes<sizeof(T)>(&element, out + i * sizeof(T));
  }
}

}  // namespace

HostTensor HostTensor::from_floats(Shape shape, std::vector<float> values) {
  return own(f32(std::move(shape)), std::move(values));
}

HostTensor HostTensor::from_ints(Shape shape, std::vector<int32_t> values) {
  return own(i32(std::move(shape)), std::move(values));
}

std::span<const std::byte> HostTensor::bytes() const {
  if (memory) memory->prepare();
  return {data, static_cast<size_t>(type.bytes())};
}

void HostTensor::read(int64_t first, std::span<float> out) const {
  assert(first >= 0 && first + std::ssize(out) <= type.size());
  if (is_quantized(type.dtype)) return read_quantized(type.dtype, bytes().data(), first, out);
  const std::byte* from = bytes().data() + first * element_bytes(type.dtype);
  switch (type.dtype) {
    case DType::kBF16:
      return widen<uint16_t>(from, out, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case DType::kF16:
      return widen<uint16_t>(from, out, [](uint16_t bits) { return half_to_float(bits); });
    case DType::kI32:
      return widen<int32_t>(from, out, [](int32_t value) { return static_cast<float>(value); });
    default:
      std::memcpy(out.data(), from, out.size_bytes());
  }
}

std::vector<float> HostTensor::to_floats() const {
  std::vector<float> values(type.size());
  read(0, values);
  return values;
}

void encode_floats(std::span<const float> values, DType dtype, std::byte* out) {
  switch (dtype) {
    case DType::kF32:
      return narrow<float>(values, out);
    case DType::kBF16:
      return narrow<hwy::bfloat16_t>(values, out);
    case DType::kF16:
      return narrow<hwy::float16_t>(values, out);
    case DType::kI32:
      return narrow<int32_t>(values, out);
    default:
      quantize(values, dtype, out);
  }
}

}  // namespace treadle
