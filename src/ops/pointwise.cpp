#include "ops/pointwise.h"

#include <algorithm>

#include "ops/sum.h"

namespace treadle {
namespace {

Pointwise formula(Shape shape, Opcode opcode, int input_count) {
  Pointwise op{.shape = std::move(shape)};
  const Term a = op.expression.input(0);
  op.results = {op.expression.apply(opcode, a, input_count > 1 ? op.expression.input(1) : kNoTerm)};
  return op;
}

}  // namespace

Types Pointwise::infer(const Types& inputs) const {
  const TensorType result = f32(shape);
  for (const TensorType& input : inputs) {
    const Shape expected = input.size() == 1 ? input.shape : input.shape.size() == 1 ? Shape{result.columns()} : shape;
    require_type(kName, "an input", input, f32(expected));
  }
  Types types(results.size(), result);
  return types;
}

void Pointwise::reference(Inputs inputs, Outputs outputs) const {
  std::vector<double> arguments(inputs.size());
  std::vector<double> terms(expression.instructions().size());
  for (int64_t element = 0; element < outputs[0].size(); ++element) {
    for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = inputs[i].data[element % inputs[i].size()];
    expression.evaluate(arguments, terms);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].data[element] = terms[results[i]];
  }
}

// One node computes all the gradients from the inputs, so nothing in between has to be kept for it.
Values Pointwise::backward(const Backward& node) const {
  Graph& graph = *node.outputs[0].graph;
  Pointwise extended = *this;
  std::vector<ValueId> inputs;
  for (const Value& input : node.inputs) inputs.push_back(input.id);
  std::vector<Term> seeds;
  for (const Value& gradient : node.output_gradients) {
    seeds.push_back(gradient ? extended.expression.input(static_cast<int>(inputs.size())) : kNoTerm);
    if (gradient) inputs.push_back(gradient.id);
  }
  const std::vector<Term> terms = extended.expression.differentiate(results, seeds, static_cast<int>(inputs.size()));

  Values gradients(node.inputs.size());
  std::vector<Term> computed;
  std::vector<size_t> computed_for;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!node.wanted[i] || terms[i] == kNoTerm) continue;
    if (const auto seed = std::ranges::find(seeds, terms[i]); seed != seeds.end()) {
      gradients[i] = node.output_gradients[seed - seeds.begin()];  // It passes through, as in a sum.
    } else {
      computed.push_back(terms[i]);
      computed_for.push_back(i);
    }
  }
  if (!computed.empty()) {
    const Pointwise op = extended.narrowed(computed, inputs);
    const Values outputs = graph.add(op, graph.values(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) gradients[computed_for[i]] = outputs[i];
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Shape input_shape = node.inputs[i].type().shape;
    if (gradients[i] && input_shape != shape) gradients[i] = sum_to(gradients[i], input_shape);
  }
  return gradients;
}

bool Pointwise::is_copy() const {
  return results.size() == 1 && expression.instructions() == std::vector<Instruction>{{.opcode = Opcode::kInput}};
}

bool Pointwise::is_sum() const {
  const Pointwise sum = formula(shape, Opcode::kAdd, 2);
  return results == sum.results && expression.instructions() == sum.expression.instructions();
}

Pointwise Pointwise::narrowed(std::span<const Term> kept, std::vector<ValueId>& inputs) const {
  Pointwise op{.shape = shape};
  const std::vector<bool> needed = expression.needed_for(kept);
  std::vector<Term> input_terms(inputs.size(), kNoTerm);
  std::vector<ValueId> used;
  for (size_t term = 0; term < needed.size(); ++term) {
    const Instruction& instruction = expression.instructions()[term];
    if (!needed[term] || instruction.opcode != Opcode::kInput) continue;
    const ValueId value = inputs[instruction.input];
    const auto index = std::ranges::find(used, value) - used.begin();
    if (index == std::ssize(used)) used.push_back(value);
    input_terms[instruction.input] = op.expression.input(static_cast<int>(index));
  }
  op.results = op.expression.include(expression, kept, input_terms);
  inputs = used;
  return op;
}

Value pointwise(Opcode opcode, Value a, Value b) {
  if (!b) return trace(formula(a.type().shape, opcode, 1), {a})[0];
  const auto extent = [](const TensorType& type) { return std::pair(type.size(), type.shape.size()); };
  return trace(formula(std::ranges::max(a.type(), b.type(), {}, extent).shape, opcode, 2), {a, b})[0];
}

Value pointwise(Opcode opcode, Value a, float b) {
  Pointwise op{.shape = a.type().shape};
  const Term input = op.expression.input(0);
  op.results = {op.expression.apply(opcode, input, op.expression.constant(b))};
  return trace(op, {a})[0];
}

void store(Value destination, Value value) {
  Pointwise op{.shape = value.type().shape};
  op.results = {op.expression.input(0)};
  destination.graph->add_into(op, {value}, {destination});
}

void fill(Value destination, float value) {
  Pointwise op{.shape = destination.type().shape};
  op.results = {op.expression.constant(value)};
  destination.graph->add_into(op, {}, {destination});
}

void accumulate(Value destination, Value value) {
  destination.graph->add_into(formula(value.type().shape, Opcode::kAdd, 2), {destination, value}, {destination});
}

}  // namespace treadle
