#include "models/outline.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/embedding.h"
#include "ops/grouped_linear.h"
#include "ops/matmul.h"
#include "ops/paged_cache.h"
#include "ops/scan.h"

namespace treadle {

Outline::Outline(const Architecture& architecture) {
  Graph graph;
  std::map<ValueId, size_t> unread_parameters;
  std::map<ValueId, std::string> kept_names;
  const auto placeholder = [&](const TensorType& type) { return graph.tensor({.type = type}); };
  const auto keep = [&](const std::string& name, Shape shape) {
    const Value value = placeholder(f32(std::move(shape)));
    kept_names[value.id] = name;
    keeping_layers[name] = kNoLayer;
    return value;
  };
  const Bindings bindings{.parameter =
                              [&](const Parameter& parameter) {
                                const Value value = placeholder(f32(parameter.shape));
                                unread_parameters[value.id] = parameters.size();
                                parameters.push_back(parameter);
                                return value;
                              },
                          .cache =
                              [&](const std::string& name, int64_t width) {
                                cache_widths[name] = width;
                                return keep(name, {kPageTokens, width});
                              },
                          .state =
                              [&](const std::string& name, int64_t width) {
                                state_widths[name] = width;
                                return keep(name, {1, width});
                              }};
  const Batch batch{placeholder(i32({1})), placeholder(i32({1})), placeholder(sequence_table_type(1)),
                    placeholder(i32({1, 1}))};
  const Prediction prediction = architecture.forward({graph, bindings}, batch);
  const std::map<ValueId, size_t> indices = unread_parameters;
  const auto parameter_at = [&](ValueId id) { return indices.contains(id) ? &parameters[indices.at(id)] : nullptr; };
  head = parameter_at(prediction.head.id)->name;
  width = prediction.hidden.columns();

  for (const Node& node : graph.nodes()) {
    layers = std::max(layers, node.layer + 1);
    for (const ValueId input : node.inputs) {
      if (const auto unread = unread_parameters.extract(input)) parameters[unread.mapped()].layer = node.layer;
      if (const auto kept = kept_names.extract(input)) keeping_layers[kept.mapped()] = node.layer;
    }
    if (node.op.as<Embedding>() != nullptr) {
      const TensorType& table = graph[node.inputs[0]].type;
      if (node.inputs[1] == batch.positions.id) learned_positions = table.rows();
      if (node.inputs[1] == batch.tokens.id && embedding.empty()) embedding = parameter_at(node.inputs[0])->name;
      tied_head |= node.inputs[0] == prediction.head.id;
      if (node.inputs[0] != prediction.head.id) looked_up_weights += table.size();
    } else if (const auto* plain = node.op.as<MatMul>()) {
      if (const Parameter* weight = parameter_at(node.inputs[1]); weight != nullptr && node.layer >= 0) {
        linear_layers[weight->name] = {graph[node.inputs[0]].type.columns(), graph[node.outputs[0]].type.columns(),
                                       !plain->transpose_b, weight->role == Role::kThinMatrix};
      }
    } else if (const auto* form = node.op.as<Scan>()) {
      const auto head_width = [&](Scan::Input input) { return graph[node.inputs[input]].type.columns() / form->heads; };
      scan_states[node.layer] = {form->heads, head_width(Scan::kK), head_width(Scan::kV)};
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

int64_t Outline::cache_bytes_per_token(const Backend& backend, const Backend* device) const {
  int64_t bytes = 0;
  for (const auto& [name, width] : cache_widths) {
    const Backend& keeper = backend.device_for(keeping_layers.at(name));
    if (device == nullptr || device == &keeper) bytes += bytes_for(cache_dtype(keeper.precision()), width);
  }
  return bytes;
}

int64_t Outline::state_bytes(const Backend& backend, const Backend* device) const {
  int64_t bytes = 0;
  for (const auto& [name, width] : state_widths) {
    if (device == nullptr || device == &backend.device_for(keeping_layers.at(name))) bytes += f32({width}).bytes();
  }
  return bytes;
}

int64_t Outline::width_of(std::string_view table) const {
  return std::ranges::find(parameters, table, &Parameter::name)->shape.back();
}

void Outline::require_positions(int64_t tokens) const {
  const int64_t most = learned_positions.value_or(tokens);
  require(tokens <= most, "the model has learned {} positions, so a sequence cannot have {} tokens", most, tokens);
}

}  // namespace treadle
