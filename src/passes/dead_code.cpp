#include "passes/dead_code.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ops/pointwise.h"

namespace treadle {

void remove_dead_code(Graph& graph, size_t spared) {
  std::vector<bool> read(graph.value_count());
  const auto live = [&](ValueId value) { return read[value] || !graph[value].is_temporary(); };

  std::vector<Node> kept;  // Last first.
  for (std::vector<Node>& nodes = graph.nodes(); nodes.size() > spared; nodes.pop_back()) {
    Node& node = nodes.back();
    if (std::ranges::none_of(node.outputs, live)) continue;
    if (const auto* op = node.op.as<Pointwise>()) {
      std::vector<Pointwise::Result> results;
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (live(node.outputs[i])) results.push_back(op->results[i]);
      }
      std::erase_if(node.outputs, std::not_fn(live));
      node.op = op->narrowed(results, node.inputs);
    }
    for (const ValueId input : node.inputs) read[input] = true;
    kept.push_back(std::move(node));
  }
  graph.nodes().insert(graph.nodes().end(), kept.rbegin(), kept.rend());
}

}  // namespace treadle
