#include "core/tensor_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <functional>
#include <numeric>

namespace treadle {

int64_t element_bytes(DType dtype) { return dtype == DType::kBF16 || dtype == DType::kF16 ? 2 : 4; }

std::string_view format_as(DType dtype) {
  constexpr std::array<std::string_view, 4> kNames = {"f32", "bf16", "f16", "i32"};
  return kNames.at(static_cast<size_t>(dtype));
}

int64_t TensorType::size() const { return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }

std::string format_as(const TensorType& type) { return fmt::format("{}[{}]", type.dtype, fmt::join(type.shape, ", ")); }

}  // namespace treadle
