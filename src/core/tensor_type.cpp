#include "core/tensor_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cassert>
#include <functional>
#include <numeric>

#include "core/block_layout.h"

namespace treadle {

namespace {

constexpr std::array<int64_t, 4> kElementBytes = {4, 2, 2, 4};

}  // namespace

int64_t block_elements(DType dtype) { return is_quantized(dtype) ? block_layout(dtype).elements : 1; }

int64_t bytes_for(DType dtype, int64_t count) {
  if (!is_quantized(dtype)) return count * kElementBytes[static_cast<size_t>(dtype)];
  const BlockLayout& block = block_layout(dtype);
  assert(count % block.elements == 0);
  return count / block.elements * block.bytes;
}

int64_t element_bytes(DType dtype) { return bytes_for(dtype, 1); }

std::string_view format_as(DType dtype) {
  static constexpr std::array<std::string_view, 17> kNames = {"f32",  "bf16", "f16",    "i32",    "q8_0", "q4_0",
                                                              "q4_1", "q5_0", "q5_1",   "q2_k",   "q3_k", "q4_k",
                                                              "q5_k", "q6_k", "iq4_nl", "iq4_xs", "tq2_0"};
  return kNames[static_cast<size_t>(dtype)];
}

int64_t TensorType::size() const { return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

std::string format_as(const TensorType& type) { return fmt::format("{}[{}]", type.dtype, fmt::join(type.shape, ", ")); }

}  // namespace treadle
