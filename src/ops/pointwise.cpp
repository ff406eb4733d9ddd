#include "ops/pointwise.h"

#include <algorithm>

#include "ops/sum.h"

namespace treadle {
namespace {

Pointwise formula(Shape shape, Opcode opcode, const Types& inputs) {
  Pointwise op{.shape = std::move(shape)};
  const Term a = op.input(0, inputs[0]);
  op.results = {{op.expression.apply(opcode, a, inputs.size() > 1 ? op.input(1, inputs[1]) : kNoTerm)}};
  return op;
}

Pointwise sum_of_two(const Shape& shape) { return formula(shape, Opcode::kAdd, {f32(shape), f32(shape)}); }

Pointwise copy_of(const TensorType& input, Shape shape) {
  Pointwise op{.shape = std::move(shape)};
  op.results = {{op.input(0, input)}};
  return op;
}

}  // namespace

int64_t Pointwise::repeats(const TensorType& type) const {
  const bool per_head = type.size() > 1 && type.shape.size() == 2 && shape.size() == 2 && type.shape[0] == shape[0];
  return per_head ? shape[1] / type.shape[1] : 1;
}

std::vector<Term> Pointwise::terms() const {
  std::vector<Term> terms;
  terms.reserve(results.size());
  for (const Result& result : results) terms.push_back(result.term);
  return terms;
}

Types Pointwise::infer(const Types& inputs) const {
  const TensorType whole = f32(shape);
  const int64_t width = whole.columns();
  for (const TensorType& input : inputs) {
    const bool is_part = input.shape.size() == 1 || repeats(input) > 1 || input.shape == Shape{1, width};
    const bool fits = input.size() == 1 || (is_part && width % input.columns() == 0);
    require_type(kName, "an input", input, f32(fits ? input.shape : input.shape.size() == 1 ? Shape{width} : shape));
  }
  require(width % expression.period() == 0, "pointwise: groups of {} do not divide a row of {}", expression.period(),
          width);
  Types types;
  for (const Result& result : results) types.push_back(result.summed_to.empty() ? whole : f32(result.summed_to));
  return types;
}

void Pointwise::reference(Inputs inputs, Outputs outputs) const {
  const int64_t size = f32(shape).size();
  const int64_t period = expression.period();
  std::vector<double> memory(expression.instructions().size() * period);
  const Matrix<double> values{memory.data(), std::ssize(expression.instructions()), period};
  std::vector<int64_t> shared;
  shared.reserve(results.size());
  for (const Result& result : results) shared.push_back(repeats(f32(result.summed_to)));
  for (int64_t first = 0; first < size; first += period) {
    expression.evaluate(inputs, first, values);
    for (size_t i = 0; i < outputs.size(); ++i) {
      for (int64_t j = 0; j < period; ++j) {
        outputs[i].data[(first + j) / shared[i] % outputs[i].size()] += values(results[i].term, j);
      }
    }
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
  const std::vector<Term> found = extended.expression.differentiate(terms(), seeds, static_cast<int>(inputs.size()));

  Values gradients(node.inputs.size());
  std::vector<Result> computed;
  std::vector<size_t> computed_for;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!node.wanted[i] || found[i] == kNoTerm) continue;
    const TensorType type = node.inputs[i].type();
    const bool summed = type.shape != shape && type.size() > 1;
    if (const auto seed = std::ranges::find(seeds, found[i]); seed != seeds.end() && !summed) {
      gradients[i] = node.output_gradients[seed - seeds.begin()];  // It passes through, as in a sum.
    } else {
      computed.push_back({found[i], summed ? type.shape : Shape{}});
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
    if (gradients[i] && gradients[i].type().shape != input_shape) gradients[i] = sum_to(gradients[i], input_shape);
  }
  return gradients;
}

bool Pointwise::is_copy() const { return *this == copy_of(f32(shape), shape); }
bool Pointwise::is_sum() const { return *this == sum_of_two(shape); }

Pointwise Pointwise::narrowed(std::vector<Result> kept, std::vector<ValueId>& inputs) const {
  Pointwise op{.shape = shape, .results = std::move(kept)};
  const std::vector<bool> needed = expression.needed_for(op.terms());
  std::vector<Term> input_terms(inputs.size(), kNoTerm);
  std::vector<ValueId> used;
  for (size_t term = 0; term < needed.size(); ++term) {
    const Instruction& instruction = expression.instructions()[term];
    if (!needed[term] || instruction.opcode != Opcode::kInput) continue;
    const ValueId value = inputs[instruction.input];
    const auto index = std::ranges::find(used, value) - used.begin();
    if (index == std::ssize(used)) used.push_back(value);
    input_terms[instruction.input] = op.expression.input(static_cast<int>(index), instruction.group);
  }
  const std::vector<Term> included = op.expression.include(expression, op.terms(), input_terms);
  for (size_t i = 0; i < included.size(); ++i) op.results[i].term = included[i];
  inputs = used;
  return op;
}

Value pointwise(Opcode opcode, Value a, Value b) {
  if (!b) return trace(formula(a.type().shape, opcode, {a.type()}), {a})[0];
  const auto extent = [](const TensorType& type) { return std::pair(type.size(), type.shape.size()); };
  return trace(formula(std::ranges::max(a.type(), b.type(), {}, extent).shape, opcode, {a.type(), b.type()}),
               {a, b})[0];
}

Value pointwise(Opcode opcode, Value a, float b) {
  Pointwise op{.shape = a.type().shape};
  const Term input = op.expression.input(0);
  op.results = {{op.expression.apply(opcode, input, op.expression.constant(b))}};
  return trace(op, {a})[0];
}

Value group_sum(Value x, int64_t group) {
  Pointwise op{.shape = x.type().shape};
  op.results = {{op.expression.group_sum(op.expression.input(0), group)}};
  return trace(op, {x})[0];
}

Value spread(Value x, Shape shape) { return trace(copy_of(x.type(), std::move(shape)), {x})[0]; }

void store(Value destination, Value value) {
  destination.graph->add_into(copy_of(value.type(), value.type().shape), {value}, {destination});
}

void fill(Value destination, float value) {
  Pointwise op{.shape = destination.type().shape};
  op.results = {{op.expression.constant(value)}};
  destination.graph->add_into(op, {}, {destination});
}

void accumulate(Value destination, Value value) {
  destination.graph->add_into(sum_of_two(value.type().shape), {destination, value}, {destination});
}

}  // namespace treadle
