#include "graph/graph.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace treadle {
namespace {

std::vector<ValueId> ids_of(const Values& values) {
  std::vector<ValueId> ids;
  ids.reserve(values.size());
  for (const Value& value : values) ids.push_back(value.id);
  return ids;
}

Types types_of(const Values& values) {
  Types types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

}  // namespace

TensorType Value::type() const { return (*graph)[id].type; }

Value Graph::add_value(ValueInfo info) {
  values_.push_back(std::move(info));
  return {this, static_cast<ValueId>(values_.size() - 1)};
}

Value Graph::tensor(const Tensor& tensor) { return add_value({.type = tensor.type, .tensor = tensor}); }
Value Graph::constant(const HostTensor& constant) { return add_value({.type = constant.type, .constant = constant}); }
Value Graph::temporary(const TensorType& type) { return add_value({.type = type}); }

Values Graph::add(const Op& op, const Values& inputs) {
  Values outputs;
  for (const TensorType& type : op.infer(types_of(inputs))) outputs.push_back(temporary(type));
  nodes_.push_back({op, ids_of(inputs), ids_of(outputs), layer_});
  return outputs;
}

void Graph::add_into(const Op& op, const Values& inputs, const Values& outputs) {
  const Types types = op.infer(types_of(inputs));
  assert(types.size() == outputs.size());
  for (size_t i = 0; i < types.size(); ++i) {
    require(values_[outputs[i].id].tensor.has_value(), "{}: only a tensor can be written to", op.name());
    require_type(op.name(), "the destination", outputs[i].type(), types[i]);
  }
  nodes_.push_back({op, ids_of(inputs), ids_of(outputs), layer_});
}

Values Graph::add_with_state(const Op& op, Values inputs, Value state) {
  if (!state) return add(op, inputs);
  require(values_[state.id].tensor.has_value(), "{}: only a tensor can be a state", op.name());
  inputs.push_back(state);
  Values outputs = add(op, inputs);
  outputs.back() = state;
  nodes_.back().outputs.back() = state.id;
  return outputs;
}

Values Graph::values(const std::vector<ValueId>& ids) {
  Values result;
  result.reserve(ids.size());
  for (const ValueId id : ids) result.push_back({this, id});
  return result;
}

bool Graph::alias(ValueId a, ValueId b) const {
  const std::optional<Tensor>& first = values_[a].tensor;
  const std::optional<Tensor>& second = values_[b].tensor;
  return a == b || (first && second && first->overlaps(*second));
}

bool Graph::conflict(const Node& a, const Node& b) const {
  const auto meet = [&](const std::vector<ValueId>& written, const std::vector<ValueId>& touched) {
    return std::ranges::find_first_of(written, touched, [&](ValueId x, ValueId y) { return alias(x, y); }) !=
           written.end();
  };
  return meet(a.outputs, b.inputs) || meet(b.outputs, a.inputs) || meet(a.outputs, b.outputs);
}

std::vector<int> Graph::use_counts() const {
  std::vector<int> counts(values_.size());
  for (const Node& node : nodes_) {
    for (const ValueId input : node.inputs) ++counts[input];
  }
  return counts;
}

}  // namespace treadle
