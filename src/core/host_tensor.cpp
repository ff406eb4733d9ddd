#include "core/host_tensor.h"

#include <hwy/base.h>

#include <cassert>
#include <cstring>
#include <utility>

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

// Calls `visit` with a value of the C++ type that stands for `dtype`.
template <class Visit>
void with_element_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kF32:
      return visit(float{});
    case DType::kBF16:
      return visit(hwy::bfloat16_t{});
    case DType::kF16:
      return visit(hwy::float16_t{});
    case DType::kI32:
      return visit(int32_t{});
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
  const std::byte* from = bytes().data() + first * element_bytes(type.dtype);
  if (type.dtype == DType::kF32) {
    std::memcpy(out.data(), from, out.size_bytes());
    return;
  }
  with_element_type(type.dtype, [&]<class T>(T element) {
    for (size_t i = 0; i < out.size(); ++i) {
      hwy::CopyBytes<sizeof(T)>(from + i * sizeof(T), &element);
      out[i] = hwy::ConvertScalarTo<float>(element);
    }
  });
}

std::vector<float> HostTensor::to_floats() const {
  std::vector<float> values(type.size());
  read(0, values);
  return values;
}

void encode_floats(std::span<const float> values, DType dtype, std::byte* out) {
  with_element_type(dtype, [&]<class T>(T element) {
    for (size_t i = 0; i < values.size(); ++i) {
      element = hwy::ConvertScalarTo<T>(values[i]);
      hwy::CopyBytes<sizeof(T)>(&element, out + i * sizeof(T));
    }
  });
}

}  // namespace treadle
