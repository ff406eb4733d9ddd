#include "models/file_layout.h"

#include <utility>

namespace treadle {
namespace {

// Sees each head's rows as a grid with `grid_rows` rows, and transposes it.
HostTensor transpose_heads(const HostTensor& matrix, int64_t head_dim, int64_t grid_rows) {
  const int64_t width = matrix.type.columns();
  const int64_t grid_columns = head_dim / grid_rows;
  std::vector<float> values(matrix.type.size());
  for (int64_t row = 0; row < matrix.type.rows(); ++row) {
    const int64_t inner = row % head_dim;
    const int64_t moved = row - inner + inner % grid_columns * grid_rows + inner / grid_columns;
    matrix.read(row * width, std::span(values).subspan(moved * width, width));
  }
  matrix.release();
  return HostTensor::from_floats(matrix.type.shape, std::move(values));
}

}  // namespace

HostTensor StoredAs::to_file(const HostTensor& parameter) const {
  return paired_head_dim > 0 ? transpose_heads(parameter, paired_head_dim, 2) : parameter;
}

HostTensor StoredAs::from_file(const HostTensor& stored) const {
  return paired_head_dim > 0 ? transpose_heads(stored, paired_head_dim, paired_head_dim / 2) : stored;
}

Weights take_weights(const Architecture& architecture, const FileLayout& layout, NamedTensors tensors,
                     std::string_view origin) {
  Weights weights;
  for (const Parameter& parameter : architecture.parameters()) {
    const StoredAs stored = layout(parameter);
    const auto entry = tensors.extract(stored.name);
    require(!entry.empty(), "{} lacks the tensor {}, which its configuration needs", origin, stored.name);
    const TensorType& type = entry.mapped().type;
    require(type.shape == parameter.shape && type.dtype != DType::kI32,
            "in {}, the tensor {} is {}, but the configuration needs {}", origin, stored.name, format_as(type),
            format_as(f32(parameter.shape)));
    weights[parameter.name] = stored.from_file(entry.mapped());
  }
  if (!tensors.empty()) {
    fail("{} has the tensor {}, which its configuration has no place for", origin, tensors.begin()->first);
  }
  return weights;
}

}  // namespace treadle
