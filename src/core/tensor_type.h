// Element types and shapes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

// Those from kQ8_0 on are GGUF's quantized encodings, which only constants have. A row is whole blocks.
enum class DType : uint8_t {
  kF32,
  kBF16,
  kF16,
  kI32,
  kQ8_0,
  kQ4_0,
  kQ4_1,
  kQ5_0,
  kQ5_1,
  kQ2_K,
  kQ3_K,
  kQ4_K,
  kQ5_K,
  kQ6_K,
  kIQ4_NL,
  kIQ4_XS,
  kTQ2_0
};

inline bool is_quantized(DType dtype) { return dtype >= DType::kQ8_0; }
// 1 unless it is quantized.
int64_t block_elements(DType dtype);
// `count` is whole blocks.
int64_t bytes_for(DType dtype, int64_t count);
// Not for quantized types.
int64_t element_bytes(DType dtype);
std::string_view format_as(DType dtype);

// Row-major. Empty for a scalar.
using Shape = std::vector<int64_t>;

struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  int64_t size() const;
  int64_t bytes() const { return bytes_for(dtype, size()); }
  // Any tensor can be seen as a matrix: its last dimension by all the others.
  int64_t columns() const { return shape.empty() ? 1 : shape.back(); }
  int64_t rows() const { return size() / columns(); }

  bool operator==(const TensorType&) const = default;
};

inline TensorType f32(Shape shape) { return {DType::kF32, std::move(shape)}; }
inline TensorType i32(Shape shape) { return {DType::kI32, std::move(shape)}; }

// Such as "f32[4, 64]".
std::string format_as(const TensorType& type);

}  // namespace treadle
