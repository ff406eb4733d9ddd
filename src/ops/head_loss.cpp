#include "ops/head_loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace treadle {
namespace {

// Calls visit(token, target, log-probabilities) for each token that is not ignored.
template <class Visit>
void for_each_prediction(Inputs inputs, Visit visit) {
  const Matrix<const double> x = inputs[0];
  const Matrix<const double> head = inputs[1];
  std::vector<double> logits(head.rows);
  for (int64_t token = 0; token < x.rows; ++token) {
    const auto target = static_cast<int64_t>(inputs[2].data[token]);
    if (target < 0 || target >= head.rows) continue;
    for (int64_t word = 0; word < head.rows; ++word) {
      logits[word] = std::inner_product(x.row(token), x.row(token) + x.columns, head.row(word), 0.0);
    }
    const double largest = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - largest);
    for (double& logit : logits) logit -= largest + std::log(sum);
    visit(token, target, logits);
  }
}

}  // namespace

Types HeadLoss::infer(const Types& inputs) {
  require_matrix(kName, "x", inputs[0]);
  require_type(kName, "the head", inputs[1], f32({inputs[1].rows(), inputs[0].columns()}));
  require_type(kName, "targets", inputs[2], i32({inputs[0].rows()}));
  return {f32({inputs[0].rows()})};
}

void HeadLoss::reference(Inputs inputs, Outputs outputs) {
  for_each_prediction(inputs, [&](int64_t token, int64_t target, const std::vector<double>& log_probabilities) {
    outputs[0].data[token] = -log_probabilities[target];
  });
}

Values HeadLoss::backward(const Backward& node) {
  const Values outputs =
      trace(HeadLossGradient{}, {node.inputs[0], node.inputs[1], node.inputs[2], node.output_gradients[0]});
  return {outputs[0], outputs[1]};
}

void HeadLossGradient::reference(Inputs inputs, Outputs outputs) {
  const Matrix<const double> x = inputs[0];
  const Matrix<const double> head = inputs[1];
  for_each_prediction(inputs, [&](int64_t token, int64_t target, const std::vector<double>& log_probabilities) {
    outputs[2].data[token] = -log_probabilities[target];
    for (int64_t word = 0; word < head.rows; ++word) {
      const double dlogit = inputs[3].data[token] * (std::exp(log_probabilities[word]) - (word == target ? 1 : 0));
      for (int64_t i = 0; i < x.columns; ++i) {
        outputs[0](token, i) += dlogit * head(word, i);
        outputs[1](word, i) += dlogit * x(token, i);
      }
    }
  });
}

}  // namespace treadle
