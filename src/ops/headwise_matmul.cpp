#include "ops/headwise_matmul.h"

namespace treadle {
namespace {

Value view_of_rows(Value matrix, int64_t first, int64_t count) {
  Graph& graph = *matrix.graph;
  const ValueInfo whole = graph[matrix.id];
  const int64_t columns = whole.type.columns();
  if (whole.tensor) return graph.tensor(whole.tensor->slice(first * columns, {count, columns}));
  HostTensor part = whole.constant.value();
  part.data += whole.type.bytes() / whole.type.rows() * first;
  part.type.shape = {count, columns};
  return graph.constant(part);
}

}  // namespace

Types HeadwiseMatMul::infer(const Types& inputs) const {
  const TensorType& matrix = inputs[1];
  require_matrix(kName, "a matrix", matrix);
  for (const TensorType& other : std::span(inputs).subspan(2)) require_type(kName, "a matrix", other, matrix);
  const int64_t tokens = inputs[0].rows();
  const int64_t heads = std::ssize(inputs) - 1;
  require_type(kName, "x", inputs[0], f32({tokens, heads * (transpose ? matrix.columns() : matrix.rows())}));
  return {f32({tokens, heads * (transpose ? matrix.rows() : matrix.columns())})};
}

void HeadwiseMatMul::reference(Inputs inputs, Outputs outputs) const {
  const int64_t heads = std::ssize(inputs) - 1;
  const int64_t in = inputs[0].columns / heads;
  const int64_t out = outputs[0].columns / heads;
  for (int64_t head = 0; head < heads; ++head) {
    const Matrix<const double> matrix = inputs[1 + head];
    for (int64_t token = 0; token < inputs[0].rows; ++token) {
      for (int64_t n = 0; n < out; ++n) {
        for (int64_t k = 0; k < in; ++k) {
          outputs[0](token, head * out + n) +=
              inputs[0](token, head * in + k) * (transpose ? matrix(n, k) : matrix(k, n));
        }
      }
    }
  }
}

Value headwise_matmul(Value x, Value weight, const HeadRows& rows, bool transpose) {
  require(!(*weight.graph)[weight.id].is_temporary(), "headwise_matmul: the weight must be a tensor or a constant");
  const int64_t share = weight.rows() / rows.heads;
  require(weight.rows() % rows.heads == 0 && rows.first + rows.count <= share,
          "headwise_matmul: {} rows do not give {} heads {} each", weight.rows(), rows.heads, rows.first + rows.count);
  Values inputs = {x};
  for (int64_t head = 0; head < rows.heads; ++head) {
    inputs.push_back(view_of_rows(weight, head * share + rows.first, rows.count));
  }
  return trace(HeadwiseMatMul{transpose}, inputs)[0];
}

}  // namespace treadle
