#include "ops/rope.h"

#include <algorithm>
#include <cmath>

namespace treadle {

Types RopeTurns::infer(const Types& inputs) {
  require_type(kName, "positions", inputs[0], i32({inputs[0].size()}));
  require_type(kName, "frequencies", inputs[1], f32({inputs[1].size()}));
  return {f32({inputs[0].size(), 2 * inputs[1].size()})};
}

void RopeTurns::reference(Inputs inputs, Outputs outputs) const {
  const int64_t pairs = inputs[1].size();
  for (int64_t token = 0; token < outputs[0].rows; ++token) {
    for (int64_t i = 0; i < pairs; ++i) {
      // Models are trained with the angle rounded to float32, which shows at distant positions.
      const double angle = static_cast<float>(inputs[0].data[token] * inputs[1].data[i]);
      outputs[0](token, i) = magnitude * std::cos(angle);
      outputs[0](token, pairs + i) = magnitude * std::sin(angle);
    }
  }
}

Types Rope::infer(const Types& inputs) const {
  const TensorType& x = inputs[0];
  const int64_t turned = inputs[1].columns();
  require_matrix(kName, "x", x);
  require_type(kName, "turns", inputs[1], f32({x.rows(), turned}));
  require(head_dim > 0 && x.columns() % head_dim == 0 && turned % 2 == 0 && turned <= head_dim,
          "rope: cannot turn {} elements in heads of {} in a width of {}", turned, head_dim, x.columns());
  return {f32(x.shape)};
}

void Rope::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> x = inputs[0];
  const Matrix<const double> turns = inputs[1];
  const Matrix<double> y = outputs[0];
  const int64_t pairs = turns.columns / 2;
  std::copy_n(x.data, x.size(), y.data);
  for (int64_t token = 0; token < x.rows; ++token) {
    for (int64_t head = 0; head < x.columns; head += head_dim) {
      for (int64_t i = 0; i < pairs; ++i) {
        const double cosine = turns(token, i);
        const double sine = (reverse ? -1 : 1) * turns(token, pairs + i);
        y(token, head + i) = x(token, head + i) * cosine - x(token, head + pairs + i) * sine;
        y(token, head + pairs + i) = x(token, head + pairs + i) * cosine + x(token, head + i) * sine;
      }
    }
  }
}

Values Rope::backward(const Backward& node) const {
  require(!node.wanted[1], "rope: the turns have no gradient");
  return trace(Rope{head_dim, !reverse}, {node.output_gradients[0], node.inputs[1]});
}

}  // namespace treadle
