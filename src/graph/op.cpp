#include "graph/op.h"

namespace treadle {

void require_type(std::string_view op, std::string_view input, const TensorType& found, const TensorType& expected) {
  // A constant may be stored in any floating-point encoding.
  const bool same_kind = (found.dtype == DType::kI32) == (expected.dtype == DType::kI32);
  if (same_kind && found.shape == expected.shape) return;
  fail("{}: {} is {}, expected {}", op, input, format_as(found), format_as(expected));
}

void require_matrix(std::string_view op, std::string_view input, const TensorType& found) {
  if (found.dtype != DType::kI32 && found.shape.size() == 2 && found.size() > 0) return;
  fail("{}: {} is {}, expected a matrix of floats", op, input, format_as(found));
}

}  // namespace treadle
