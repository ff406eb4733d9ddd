#include "ops/head_loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace treadle {
namespace {

// Calls visit(token, its loss, the loss's gradient by each uncapped logit) for each token that is not ignored.
template <class Visit>
void for_each_prediction(const HeadLoss& op, Inputs inputs, Visit visit) {
  const Matrix<const double> x = inputs[0];
  const Matrix<const double> head = inputs[1];
  std::vector<double> logits(head.rows);
  std::vector<double> gradient(head.rows);
  for (int64_t token = 0; token < x.rows; ++token) {
    const auto target = static_cast<int64_t>(inputs[2].data[token]);
    if (target < 0 || target >= head.rows) continue;
    for (int64_t word = 0; word < head.rows; ++word) {
      const double bias = inputs.size() > 3 ? inputs[3].data[word] : 0;
      const double logit = std::inner_product(x.row(token), x.row(token) + x.columns, head.row(word), bias);
      logits[word] = op.soft_cap > 0 ? op.soft_cap * std::tanh(logit / op.soft_cap) : logit;
    }
    const double largest = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - largest);
    const double log_sum = largest + std::log(sum);
    const auto probability = [&](int64_t word) { return std::exp(logits[word] - log_sum); };
    const auto error = [&](int64_t word) { return probability(word) - (word == target ? 1 : 0); };

    double squared_error = 0;
    double mean_error = 0;
    for (int64_t word = 0; word < head.rows; ++word) {
      squared_error += error(word) * error(word);
      mean_error += probability(word) * error(word);
    }
    const bool squared = op.loss == Loss::kSquaredError;
    for (int64_t word = 0; word < head.rows; ++word) {
      gradient[word] = squared ? 2 * probability(word) * (error(word) - mean_error) : error(word);
      if (op.soft_cap > 0) gradient[word] *= 1 - std::pow(logits[word] / op.soft_cap, 2);
    }
    visit(token, squared ? squared_error : log_sum - logits[target], gradient);
  }
}

}  // namespace

Types HeadLoss::infer(const Types& inputs) const {
  require_matrix(kName, "x", inputs[0]);
  require_type(kName, "the head", inputs[1], f32({inputs[1].rows(), inputs[0].columns()}));
  require_type(kName, "targets", inputs[2], i32({inputs[0].rows()}));
  if (inputs.size() > 3) require_type(kName, "the bias", inputs[3], f32({inputs[1].rows()}));
  require(soft_cap == 0 || loss == Loss::kCrossEntropy, "head_loss: a soft cap needs the cross-entropy");
  return {f32({inputs[0].rows()})};
}

void HeadLoss::reference(Inputs inputs, Outputs outputs) const {
  for_each_prediction(*this, inputs, [&](int64_t token, double found, const std::vector<double>& /*gradient*/) {
    outputs[0].data[token] = found;
  });
}

Values HeadLoss::backward(const Backward& node) const {
  Values inputs = node.inputs;
  inputs.push_back(node.output_gradients[0]);
  const Values outputs = trace(HeadLossGradient{*this}, inputs);
  return node.inputs.size() > 3 ? Values{outputs[0], outputs[1], {}, outputs[2]} : Values{outputs[0], outputs[1]};
}

Types HeadLossGradient::infer(const Types& inputs) {
  Types types = {f32(inputs[0].shape), f32(inputs[1].shape)};
  for (const TensorType& input : std::span(inputs).subspan(3)) types.push_back(f32(input.shape));
  return types;
}

void HeadLossGradient::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> x = inputs[0];
  const Matrix<const double> head = inputs[1];
  const auto add = [&](int64_t token, double loss, const std::vector<double>& gradient) {
    outputs.back().data[token] = loss;
    for (int64_t word = 0; word < head.rows; ++word) {
      const double dlogit = inputs.back().data[token] * gradient[word];
      if (outputs.size() > 3) outputs[2].data[word] += dlogit;
      for (int64_t i = 0; i < x.columns; ++i) {
        outputs[0](token, i) += dlogit * head(word, i);
        outputs[1](word, i) += dlogit * x(token, i);
      }
    }
  };
  for_each_prediction(forward, inputs.first(inputs.size() - 1), add);
}

}  // namespace treadle
