#include "passes/fusion.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ops/head_loss.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"
#include "passes/dead_code.h"

namespace treadle {
namespace {

// How many nodes back a rewrite looks. What belongs together is traced together, and the bound keeps passes linear.
constexpr ptrdiff_t kReach = 12;

// Replaces pairs of nodes by the one that `join(earlier, later)` gives, if it gives one, and if either of the pair can
// move to the other's place.
template <class Join>
void join_pairs(Graph& graph, Join join) {
  std::vector<Node> done;
  for (Node& next : graph.nodes()) {
    done.push_back(std::move(next));
    ptrdiff_t later = std::ssize(done) - 1;
    for (ptrdiff_t earlier = later - 1; earlier >= 0 && earlier >= later - kReach; --earlier) {
      std::optional<Node> joined = join(done[earlier], done[later]);
      if (!joined) continue;
      const auto can_pass = [&](const Node& node) {
        return std::none_of(done.begin() + earlier + 1, done.begin() + later,
                            [&](const Node& between) { return graph.conflict(node, between); });
      };
      const bool rises = can_pass(done[later]);
      if (!rises && !can_pass(done[earlier])) continue;
      done[rises ? earlier : later] = std::move(*joined);
      done.erase(done.begin() + (rises ? later : earlier));
      later = rises ? earlier : later - 1;
    }
  }
  graph.nodes() = std::move(done);
}

ptrdiff_t index_of(const std::vector<ValueId>& values, ValueId value) {
  const auto found = std::ranges::find(values, value);
  return found == values.end() ? -1 : found - values.begin();
}

bool touches(const Graph& graph, const std::vector<ValueId>& values, ValueId value) {
  return std::ranges::any_of(values, [&](ValueId other) { return graph.alias(other, value); });
}

// Whether writing `output` element by element leaves each input's unread elements alone.
bool can_write_in_place(const Graph& graph, const std::vector<ValueId>& inputs, ValueId output) {
  return std::ranges::all_of(inputs, [&](ValueId input) { return input == output || !graph.alias(input, output); });
}

std::optional<Node> join_formulas(const Graph& graph, const Node& earlier, const Node& later) {
  const auto* first = earlier.op.as<Pointwise>();
  const auto* second = later.op.as<Pointwise>();
  if (first == nullptr || second == nullptr || first->shape != second->shape || earlier.layer != later.layer) return {};
  const bool share_input = std::ranges::any_of(later.inputs, [&](ValueId input) {
    return graph[input].type.shape == first->shape && index_of(earlier.inputs, input) >= 0;
  });
  if (!share_input && !graph.conflict(earlier, later)) return {};

  Pointwise op = *first;
  Node node = earlier;
  std::vector<Term> arguments;
  for (const ValueId input : later.inputs) {
    if (const ptrdiff_t output = index_of(earlier.outputs, input); output >= 0) {
      if (!first->results[output].summed_to.empty()) return {};
      arguments.push_back(first->results[output].term);
      continue;
    }
    if (touches(graph, earlier.outputs, input)) return {};
    if (index_of(node.inputs, input) < 0) node.inputs.push_back(input);
    arguments.push_back(op.input(static_cast<int>(index_of(node.inputs, input)), graph[input].type));
  }
  for (const ValueId output : later.outputs) {
    if (touches(graph, earlier.outputs, output) || !can_write_in_place(graph, node.inputs, output)) return {};
    node.outputs.push_back(output);
  }
  const std::vector<Term> terms = op.expression.include(second->expression, second->terms(), arguments);
  for (size_t i = 0; i < terms.size(); ++i) op.results.push_back({terms[i], second->results[i].summed_to});
  node.op = op;
  return node;
}

// For a sum of two values, one of which `earlier` makes for it alone: that output's index and the other value.
struct Addition {
  ptrdiff_t output;
  ValueId addend;
};

std::optional<Addition> find_addition(const Graph& graph, const std::vector<int>& uses, const Node& earlier,
                                      const Node& later) {
  const auto* op = later.op.as<Pointwise>();
  if (op == nullptr || !op->is_sum()) return {};
  for (const int side : {0, 1}) {
    const ValueId value = later.inputs[side];
    const ptrdiff_t output = index_of(earlier.outputs, value);
    if (output >= 0 && uses[value] == 1 && graph[value].is_temporary() && graph[value].type.shape == op->shape) {
      return Addition{output, later.inputs[1 - side]};
    }
  }
  return {};
}

std::optional<Node> join_addition(const Graph& graph, const std::vector<int>& uses, const Node& earlier,
                                  const Node& later) {
  const std::optional<Addition> addition = find_addition(graph, uses, earlier, later);
  const ValueId result = later.outputs[0];
  if (!addition || touches(graph, earlier.inputs, result) || touches(graph, earlier.outputs, result)) return {};
  Node node = earlier;
  node.outputs[addition->output] = result;
  if (const auto* product = earlier.op.as<MatMul>()) {
    const TensorType& addend = graph[addition->addend].type;
    const bool fits = addend.shape == graph[result].type.shape || addend.shape == Shape{graph[result].type.columns()};
    if (earlier.inputs.size() > 2 || !fits) return {};
    node.op = MatMul{product->transpose_a, product->transpose_b, product->scale};
    node.inputs.push_back(addition->addend);
    return node;
  }
  if (earlier.op.as<RmsNormGradient>() != nullptr && addition->output == 0) {
    const ValueId addend = addition->addend;
    if (earlier.inputs.size() > 3 || graph[addend].type != graph[result].type || graph.alias(addend, result) ||
        touches(graph, earlier.outputs, addend)) {
      return {};
    }
    node.inputs.push_back(addend);
    return node;
  }
  if (addition->addend != result || earlier.op.accumulated_output() != addition->output) return {};
  node.accumulates = true;
  return node;
}

std::optional<Node> join_store(const Graph& graph, const std::vector<int>& uses, const Node& earlier,
                               const Node& later) {
  const auto* op = later.op.as<Pointwise>();
  if (op == nullptr || !op->is_copy()) return {};
  const ValueId value = later.inputs[0];
  const ValueId result = later.outputs[0];
  const ptrdiff_t output = index_of(earlier.outputs, value);
  if (output < 0 || uses[value] != 1 || !graph[value].is_temporary() || graph[value].type != graph[result].type ||
      touches(graph, earlier.inputs, result) || touches(graph, earlier.outputs, result)) {
    return {};
  }
  Node node = earlier;
  node.outputs[output] = result;
  return node;
}

std::optional<Node> join_loss(const Node& earlier, const Node& later) {
  if (earlier.op.as<HeadLoss>() == nullptr || later.op.as<HeadLossGradient>() == nullptr ||
      !std::equal(earlier.inputs.begin(), earlier.inputs.end(), later.inputs.begin()) ||
      later.inputs.back() == earlier.outputs[0]) {
    return {};
  }
  Node node = later;
  node.outputs.back() = earlier.outputs[0];
  return node;
}

}  // namespace

void join_pointwise(Graph& graph) {
  join_pairs(graph, [&](const Node& earlier, const Node& later) { return join_formulas(graph, earlier, later); });
}

void fuse(Graph& graph) {
  remove_dead_code(graph);
  join_pairs(graph, join_loss);
  const std::vector<int> uses = graph.use_counts();
  join_pairs(graph, [&](const Node& earlier, const Node& later) { return join_addition(graph, uses, earlier, later); });
  join_pairs(graph, [&](const Node& earlier, const Node& later) { return join_store(graph, uses, earlier, later); });
  join_pointwise(graph);
  remove_dead_code(graph);
}

}  // namespace treadle
