#include "ops/embedding.h"

#include <algorithm>

namespace treadle {

Types Embedding::infer(const Types& inputs) {
  require_matrix(kName, "the table", inputs[0]);
  require_type(kName, "ids", inputs[1], i32({inputs[1].size()}));
  return {f32({inputs[1].size(), inputs[0].columns()})};
}

void Embedding::reference(Inputs inputs, Outputs outputs) {
  const Matrix<const double> table = inputs[0];
  for (int64_t token = 0; token < outputs[0].rows; ++token) {
    const auto id = static_cast<int64_t>(inputs[1].data[token]);
    if (id >= 0 && id < table.rows) std::copy_n(table.row(id), table.columns, outputs[0].row(token));
  }
}

Values Embedding::backward(const Backward& node) {
  return trace(EmbeddingGradient{node.inputs[0].rows()}, {node.output_gradients[0], node.inputs[1]});
}

void EmbeddingGradient::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> dy = inputs[0];
  for (int64_t token = 0; token < dy.rows; ++token) {
    const auto id = static_cast<int64_t>(inputs[1].data[token]);
    if (id < 0 || id >= table_rows) continue;
    for (int64_t i = 0; i < dy.columns; ++i) outputs[0](id, i) += dy(token, i);
  }
}

}  // namespace treadle
