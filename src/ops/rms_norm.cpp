#include "ops/rms_norm.h"

#include <cmath>
#include <numeric>

namespace treadle {
namespace {

double inverse_rms(Matrix<const double> x, int64_t token, double epsilon) {
  const double squares = std::inner_product(x.row(token), x.row(token) + x.columns, x.row(token), 0.0);
  return 1 / std::sqrt(squares / static_cast<double>(x.columns) + epsilon);
}

}  // namespace

Types RmsNorm::infer(const Types& inputs) {
  require_matrix(kName, "x", inputs[0]);
  require_type(kName, "gain", inputs[1], f32({inputs[0].columns()}));
  return {f32(inputs[0].shape)};
}

void RmsNorm::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> x = inputs[0];
  const double* gain = inputs[1].data;
  for (int64_t token = 0; token < x.rows; ++token) {
    const double scale = inverse_rms(x, token, epsilon);
    for (int64_t i = 0; i < x.columns; ++i) outputs[0](token, i) = gain[i] * x(token, i) * scale;
  }
}

Values RmsNorm::backward(const Backward& node) const {
  return trace(RmsNormGradient{epsilon}, {node.inputs[0], node.inputs[1], node.output_gradients[0]});
}

// With u = x / rms:  dx = (gain dy - u mean(gain dy u)) / rms.
void RmsNormGradient::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> x = inputs[0];
  const double* gain = inputs[1].data;
  const Matrix<const double> dy = inputs[2];
  for (int64_t token = 0; token < x.rows; ++token) {
    const double scale = inverse_rms(x, token, epsilon);
    double mean = 0;
    for (int64_t i = 0; i < x.columns; ++i) mean += gain[i] * dy(token, i) * x(token, i) * scale;
    mean /= static_cast<double>(x.columns);
    for (int64_t i = 0; i < x.columns; ++i) {
      const double unit = x(token, i) * scale;
      outputs[0](token, i) =
          (gain[i] * dy(token, i) - unit * mean) * scale + (inputs.size() > 3 ? inputs[3](token, i) : 0);
      outputs[1].data[i] += dy(token, i) * unit;
    }
  }
}

}  // namespace treadle
