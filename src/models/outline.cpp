#include "models/outline.h"

#include <cmath>

#include "ops/embedding.h"
#include "ops/grouped_linear.h"
#include "ops/paged_cache.h"

namespace treadle {

Outline::Outline(const Architecture& architecture) {
  Graph graph;
  const auto placeholder = [&](const TensorType& type) { return graph.tensor({.type = type}); };
  const Bindings bindings{.parameter =
                              [&](const Parameter& parameter) {
                                parameters.push_back(parameter);
                                return placeholder(f32(parameter.shape));
                              },
                          .cache =
                              [&](const std::string& name, int64_t width) {
                                cache_widths[name] = width;
                                return placeholder(f32({kPageTokens, width}));
                              },
                          .state =
                              [&](const std::string& name, int64_t width) {
                                state_widths[name] = width;
                                return placeholder(f32({1, width}));
                              }};
  const Batch batch{placeholder(i32({1})), placeholder(i32({1})), placeholder(sequence_table_type(1)),
                    placeholder(i32({1, 1}))};
  const Prediction prediction = architecture.forward({graph, bindings}, batch);

  for (const Node& node : graph.nodes()) {
    if (node.op.as<Embedding>() != nullptr) {
      const TensorType& table = graph[node.inputs[0]].type;
      if (node.inputs[1] == batch.positions.id) learned_positions = table.rows();
      if (node.inputs[0] != prediction.head.id) looked_up_weights += table.size();
    } else if (const auto* product = node.op.as<GroupedLinear>()) {
      const TensorType& stack = graph[node.inputs[GroupedLinear::kFirstStack]].type;
      const int64_t chosen = graph[node.inputs[1]].type.size();  // Each choice is a row, and there is one token.
      expert_weights[static_cast<double>(chosen) / stack.shape[0]] += product->stacks * stack.size();
    }
  }
}

double Outline::idle_weights(int64_t tokens) const {
  double idle = 0;
  for (const auto& [share, weights] : expert_weights) idle += weights * std::pow(1 - share, tokens);
  return idle;
}

int64_t Outline::cache_bytes_per_token(Precision precision) const {
  int64_t bytes = 0;
  for (const auto& [name, width] : cache_widths) bytes += bytes_for(cache_dtype(precision), width);
  return bytes;
}

int64_t Outline::state_bytes() const {
  int64_t bytes = 0;
  for (const auto& [name, width] : state_widths) bytes += f32({width}).bytes();
  return bytes;
}

void Outline::require_positions(int64_t tokens) const {
  const int64_t most = learned_positions.value_or(tokens);
  require(tokens <= most, "the model has learned {} positions, so a sequence cannot have {} tokens", most, tokens);
}

}  // namespace treadle
