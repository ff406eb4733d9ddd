#include "passes/gradients.h"

#include <algorithm>
#include <ranges>

#include "ops/pointwise.h"
#include "passes/dead_code.h"
#include "passes/fusion.h"
#include "passes/recompute.h"

namespace treadle {

void add_gradients(Value loss, Value seed, std::span<const Trainable> trainables, Recompute recompute) {
  Graph& graph = *loss.graph;
  require_type("gradients", "the seed", seed.type(), loss.type());
  join_pointwise(graph);  // A chain is then differentiated as a whole, and keeps only its inputs.
  const std::vector<Node> forward = graph.nodes();

  std::vector<bool> varies(graph.value_count());  // Depends on a trainable.
  Values destinations(varies.size());
  for (const Trainable& trainable : trainables) {
    varies[trainable.parameter.id] = true;
    destinations[trainable.parameter.id] = trainable.gradient;
  }
  for (const Node& node : forward) {
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return varies[input]; })) continue;
    for (const ValueId output : node.outputs) varies[output] = true;
  }

  Values gradients(varies.size());
  const auto contribute = [&](ValueId value, Value gradient) {
    if (destinations[value]) {
      accumulate(destinations[value], gradient);
    } else {
      gradients[value] = gradients[value] ? gradients[value] + gradient : gradient;
    }
  };
  if (varies[loss.id]) contribute(loss.id, seed);
  for (const Node& node : std::views::reverse(forward)) {
    if (std::ranges::none_of(node.outputs, [&](ValueId output) { return bool(gradients[output]); })) continue;
    Backward backward{graph.values(node.inputs), graph.values(node.outputs)};
    for (const ValueId output : node.outputs) backward.output_gradients.push_back(gradients[output]);
    for (const ValueId input : node.inputs) backward.wanted.push_back(varies[input]);
    graph.set_layer(node.layer);
    const Values found = node.op.backward(backward);
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] && backward.wanted[i]) contribute(node.inputs[i], found[i]);
    }
  }
  graph.set_layer(kNoLayer);

  remove_dead_code(graph, forward.size());  // A gradient that nobody wants must not count as needing an activation.
  recompute_activations(graph, forward.size(), recompute);
}

}  // namespace treadle
