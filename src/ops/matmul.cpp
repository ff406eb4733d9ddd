#include "ops/matmul.h"

#include "ops/pointwise.h"
#include "ops/sum.h"

namespace treadle {

Types MatMul::infer(const Types& inputs) const {
  require_matrix(kName, "a", inputs[0]);
  require_matrix(kName, "b", inputs[1]);
  const int64_t m = inputs[0].shape[transpose_a ? 1 : 0];
  const int64_t k = inputs[0].shape[transpose_a ? 0 : 1];
  const int64_t n = inputs[1].shape[transpose_b ? 0 : 1];
  require_type(kName, "b", inputs[1], f32(transpose_b ? Shape{n, k} : Shape{k, n}));
  if (inputs.size() > 2) {
    require_type(kName, "the addend", inputs[2], f32(inputs[2].shape.size() == 1 ? Shape{n} : Shape{m, n}));
  }
  return {f32({m, n})};
}

void MatMul::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> a = inputs[0];
  const Matrix<const double> b = inputs[1];
  const Matrix<double> c = outputs[0];
  const int64_t depth = transpose_a ? a.rows : a.columns;
  for (int64_t m = 0; m < c.rows; ++m) {
    for (int64_t n = 0; n < c.columns; ++n) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += (transpose_a ? a(k, m) : a(m, k)) * (transpose_b ? b(n, k) : b(k, n));
      c(m, n) = scale * sum + (inputs.size() > 2 ? addend_scale * inputs[2](m % inputs[2].rows, n) : 0);
    }
  }
}

Values MatMul::backward(const Backward& node) const {
  const Value a = node.inputs[0];
  const Value b = node.inputs[1];
  const Value dc = node.output_gradients[0];
  Values gradients = {
      transpose_a ? matmul(b, dc, {transpose_b, true, scale}) : matmul(dc, b, {false, !transpose_b, scale}),
      transpose_b ? matmul(dc, a, {true, transpose_a, scale}) : matmul(a, dc, {!transpose_a, false, scale}),
  };
  if (node.inputs.size() > 2) {
    const Shape shape = node.inputs[2].type().shape;
    const Value gradient = shape.size() == 1 ? sum_to(dc, shape) : dc;
    gradients.push_back(addend_scale == 1 ? gradient : gradient * addend_scale);
  }
  return gradients;
}

}  // namespace treadle
