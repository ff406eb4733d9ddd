#include "ops/headwise_matmul.h"

namespace treadle {

Types HeadwiseMatMul::infer(const Types& inputs) const {
  const TensorType& weight = inputs[1];
  require_matrix(kName, "the weight", weight);
  require(weight.rows() % heads == 0 && first_row + rows <= weight.rows() / heads,
          "headwise_matmul: {} rows do not give {} heads {} each", weight.rows(), heads, first_row + rows);
  const int64_t tokens = inputs[0].rows();
  require_type(kName, "x", inputs[0], f32({tokens, heads * (transpose ? weight.columns() : rows)}));
  return {f32({tokens, heads * (transpose ? rows : weight.columns())})};
}

void HeadwiseMatMul::reference(Inputs inputs, Outputs outputs) const {
  const int64_t in = inputs[0].columns / heads;
  const int64_t out = outputs[0].columns / heads;
  for (int64_t head = 0; head < heads; ++head) {
    const Matrix<const double> matrix = inputs[1].row_block(head * (inputs[1].rows / heads) + first_row, rows);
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

}  // namespace treadle
