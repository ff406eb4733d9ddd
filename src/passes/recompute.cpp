#include "passes/recompute.h"

#include <algorithm>
#include <utility>

namespace treadle {
namespace {

// For each value, the forward node that computes it again, or null if it is kept.
std::vector<const Node*> choose_dropped(const Graph& graph, std::span<const Node> forward,
                                        std::span<const Node> backward, Recompute policy) {
  std::vector<bool> kept(graph.value_count());
  for (ValueId value = 0; value < graph.value_count(); ++value) kept[value] = !graph[value].is_temporary();
  for (const Node& node : backward) {
    for (const ValueId input : node.inputs) kept[input] = true;
  }

  std::vector<const Node*> dropped(kept.size());
  for (const Node& node : forward) {
    for (const ValueId input : node.inputs) {
      // What passes between layers stays, or recomputing one layer would need all before it.
      if (dropped[input] != nullptr && dropped[input]->layer != node.layer) dropped[input] = nullptr;
    }
    const bool repeatable =
        node.layer >= 0 && std::ranges::all_of(node.outputs, [&](ValueId id) { return graph[id].is_temporary(); });
    const bool cheap = node.op.is_cheap() && std::ranges::all_of(node.inputs, [&](ValueId id) { return kept[id]; });
    // Beside a frozen base activations are most of the memory, so there a chain of cheap values counts as one.
    for (const ValueId output : node.outputs)
      kept[output] = kept[output] || (cheap && repeatable && graph.has_frozen_base());
    if (!repeatable || !(policy == Recompute::kLayers || cheap)) continue;
    for (const ValueId output : node.outputs) dropped[output] = &node;
  }
  return dropped;
}

}  // namespace

void recompute_activations(Graph& graph, size_t forward_count, Recompute policy) {
  if (policy == Recompute::kNothing) return;
  const std::vector<Node> original = graph.nodes();
  const std::span forward = std::span(original).first(forward_count);
  const std::span backward = std::span(original).subspan(forward_count);
  const std::vector<const Node*> dropped = choose_dropped(graph, forward, backward, policy);

  graph.nodes().assign(forward.begin(), forward.end());
  std::vector<ValueId> copies(dropped.size(), -1);
  const auto append = [&](const auto& self, Node node) -> void {
    for (ValueId& input : node.inputs) {
      if (dropped[input] == nullptr) continue;
      if (copies[input] < 0) {
        Node copy = *dropped[input];
        for (ValueId& output : copy.outputs) output = copies[output] = graph.temporary(graph[output].type).id;
        self(self, std::move(copy));
      }
      input = copies[input];
    }
    graph.nodes().push_back(std::move(node));
  };
  for (const Node& node : backward) append(append, node);
}

}  // namespace treadle
