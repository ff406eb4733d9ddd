#include "core/tensor_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cassert>
#include <functional>
#include <numeric>

namespace treadle {

namespace {

struct BlockSize {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
};

const BlockSize& block_size(DType dtype) {
  static constexpr std::array<BlockSize, 17> kSizes = {{
      {"f32", 1, 4},
      {"bf16", 1, 2},
      {"f16", 1, 2},
      {"i32", 1, 4},
      {"q8_0", 32, 34},
      {"q4_0", 32, 18},
      {"q4_1", 32, 20},
      {"q5_0", 32, 22},
      {"q5_1", 32, 24},
      {"q2_k", 256, 84},
      {"q3_k", 256, 110},
      {"q4_k", 256, 144},
      {"q5_k", 256, 176},
      {"q6_k", 256, 210},
      {"iq4_nl", 32, 18},
      {"iq4_xs", 256, 136},
      {"tq2_0", 256, 66},
  }};
  return kSizes[static_cast<size_t>(dtype)];
}

}  // namespace

int64_t block_elements(DType dtype) { return block_size(dtype).elements; }

int64_t bytes_for(DType dtype, int64_t count) {
  const BlockSize& block = block_size(dtype);
  assert(count % block.elements == 0);
  return count / block.elements * block.bytes;
}

int64_t element_bytes(DType dtype) { return bytes_for(dtype, 1); }

std::string_view format_as(DType dtype) { return block_size(dtype).name; }

int64_t TensorType::size() const { return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

std::string format_as(const TensorType& type) { return fmt::format("{}[{}]", type.dtype, fmt::join(type.shape, ", ")); }

}  // namespace treadle
