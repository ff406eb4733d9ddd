#include "ops/routing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/matmul.h"
#include "ops/sequence.h"

namespace treadle {
namespace {

constexpr MatMul kRouterProduct{.transpose_b = true};

std::vector<double> routing_scores(Routing routing, Matrix<const double> logits, int64_t token) {
  std::vector<double> scores(logits.row(token), logits.row(token + 1));
  if (routing == Routing::kBiasedSigmoid) {
    for (double& score : scores) score = 1 / (1 + std::exp(-score));
    return scores;
  }
  const double largest = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - largest);
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= sum;
  return scores;
}

std::vector<int64_t> highest_ranked(const std::vector<double>& ranks, int64_t count) {
  std::vector<int64_t> left(ranks.size());
  std::iota(left.begin(), left.end(), 0);
  std::vector<int64_t> best;
  while (std::ssize(best) < count) {
    const auto next = std::ranges::max_element(left, {}, [&](int64_t index) { return ranks[index]; });
    best.push_back(*next);
    left.erase(next);
  }
  return best;
}

}  // namespace

Types RouterLogits::infer(const Types& inputs) { return kRouterProduct.infer(inputs); }
void RouterLogits::reference(Inputs inputs, Outputs outputs) { kRouterProduct.reference(inputs, outputs); }
Values RouterLogits::backward(const Backward& node) { return kRouterProduct.backward(node); }

Types Route::infer(const Types& inputs) const {
  require_matrix(kName, "the logits", inputs[0]);
  const int64_t tokens = inputs[0].rows();
  const int64_t experts = inputs[0].columns();
  require(chosen >= 1 && chosen <= experts, "route: a token cannot choose {} of {} experts", chosen, experts);
  const int64_t rows = tokens * chosen;
  require(rows <= std::numeric_limits<int32_t>::max(),
          "route: {} tokens with {} experts each are too many for one pass", tokens, chosen);
  require_type(kName, "the sequences", inputs[1], sequence_table_type(inputs[1].rows()));
  require(inputs.size() > 2 || routing == Routing::kSoftmax, "route: the bias is missing");
  if (inputs.size() > 2) require_type(kName, "the steering", inputs[2], f32({experts}));
  return {f32({rows, 1}), i32({experts + 1}), i32({rows}), i32({tokens, chosen}), f32({experts})};
}

void Route::reference(Inputs inputs, Outputs outputs) const {
  struct Choice {
    int64_t token;
    int64_t rank;
    double weight;
  };
  const Matrix<const double> logits = inputs[0];
  const std::vector<Sequence> sequences = read_sequences(inputs[1]);
  std::vector<std::vector<Choice>> by_expert(logits.columns);
  for (int64_t token = 0; !sequences.empty() && token < sequences.back().end(); ++token) {
    const std::vector<double> scores = routing_scores(routing, logits, token);
    std::vector<double> ranks(logits.row(token), logits.row(token + 1));  // Softmax keeps their order.
    if (routing == Routing::kBiasedSigmoid) {
      std::transform(scores.begin(), scores.end(), inputs[2].data, ranks.begin(), std::plus());
    }
    const std::vector<int64_t> best = highest_ranked(ranks, chosen);
    double sum = kEpsilon;
    for (const int64_t expert : best) sum += scores[expert];
    for (int64_t rank = 0; const int64_t expert : best) {
      by_expert[expert].push_back({token, rank++, scale * scores[expert] / (renormalise ? sum : 1)});
    }
  }

  const Matrix<double> tokens = outputs[2];
  const Matrix<double> rows = outputs[3];
  std::fill_n(tokens.data, tokens.size(), -1);
  std::fill_n(rows.data, rows.size(), -1);
  for (int64_t expert = 0, row = 0; expert < logits.columns; ++expert) {
    for (const Choice& choice : by_expert[expert]) {
      outputs[0].data[row] = choice.weight;
      tokens.data[row] = static_cast<double>(choice.token);
      rows(choice.token, choice.rank) = static_cast<double>(row++);
    }
    outputs[1].data[expert + 1] = static_cast<double>(row);
    outputs[4].data[expert] = static_cast<double>(by_expert[expert].size());
  }
}

Values Route::backward(const Backward& node) const {
  if (!node.output_gradients[0]) return {};
  Values inputs = {node.inputs[0], node.output_gradients[0], node.outputs[1], node.outputs[3]};
  if (routing == Routing::kSoftmax && node.inputs.size() > 2) inputs.push_back(node.inputs[2]);
  return trace(RouteGradient{*this}, inputs);
}

void RouteGradient::reference(Inputs inputs, Outputs outputs) const {
  const Matrix<const double> logits = inputs[0];
  const Matrix<const double> rows = inputs[3];
  const std::span starts(inputs[2].data, inputs[2].size());
  const auto expert_of = [&](double row) { return std::ranges::upper_bound(starts, row) - starts.begin() - 1; };
  const auto dweight = [&](double row) { return route.scale * inputs[1].data[static_cast<int64_t>(row)]; };
  for (int64_t token = 0; token < logits.rows && rows(token, 0) >= 0; ++token) {
    const std::vector<double> scores = routing_scores(route.routing, logits, token);
    const std::span own(rows.row(token), rows.columns);
    double sum = Route::kEpsilon;
    double weighted = 0;
    for (const double row : own) {
      sum += scores[expert_of(row)];
      weighted += scores[expert_of(row)] * dweight(row);
    }
    std::vector<double> dscores(scores.size());
    if (inputs.size() > 4) std::copy_n(inputs[4].data, dscores.size(), dscores.begin());
    for (const double row : own) {
      dscores[expert_of(row)] += route.renormalise ? (dweight(row) - weighted / sum) / sum : dweight(row);
    }
    const double mean = std::inner_product(scores.begin(), scores.end(), dscores.begin(), 0.0);
    for (int64_t i = 0; i < logits.columns; ++i) {
      outputs[0](token, i) =
          scores[i] * (route.routing == Routing::kSoftmax ? dscores[i] - mean : dscores[i] * (1 - scores[i]));
    }
  }
}

Routes route(const Route& op, Value logits, Value sequences, Value steering) {
  const Values outputs = trace(op, steering ? Values{logits, sequences, steering} : Values{logits, sequences});
  return {outputs[0], {outputs[1], outputs[2], outputs[3]}, outputs[4]};
}

}  // namespace treadle
