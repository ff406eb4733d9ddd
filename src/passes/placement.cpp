#include "passes/placement.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <utility>

#include "passes/dead_code.h"

namespace treadle {
namespace {

class Partitioner {
 public:
  Partitioner(Graph& graph, const Locations& locations) : graph_(graph), locations_(locations) {}

  void add(Node node) {
    const int device = device_of(node);
    if (segments_.empty() || segments_.back().device != device) segments_.push_back({device});
    for (ValueId& input : node.inputs) input = brought_to(device, input);
    for (const ValueId output : node.outputs) {
      if (graph_[output].is_temporary()) {
        temporaries_[output] = {output, device, segment(), segment()};
      } else {
        std::erase_if(fresh_copies_, [&](const Copy& copy) { return graph_.alias(copy.from, output); });
      }
    }
    segments_.back().nodes.push_back(std::move(node));
  }

  Partition finish() {
    std::vector<KeptValue> kept;
    std::vector<bool> copied_to(graph_.value_count());
    for (const Segment& each : segments_) {
      for (const Copy& copy : each.copies) copied_to[copy.to] = true;
    }
    for (const auto& [value, temporary] : temporaries_) {
      if (copied_to[value] || temporary.last_segment > temporary.first_segment) kept.push_back(temporary);
    }
    return {std::move(segments_), std::move(kept)};
  }

 private:
  int64_t segment() const { return std::ssize(segments_) - 1; }

  int device_of(const Node& node) const {
    std::optional<int> device;
    for (const ValueId output : node.outputs) {
      const std::optional<Tensor>& tensor = graph_[output].tensor;
      if (!tensor) continue;
      assert(!device || *device == locations_.of_tensor(*tensor));
      device = locations_.of_tensor(*tensor);
    }
    return device.value_or(locations_.of_layer(node.layer));
  }

  // A graph may name one tensor by several values.
  bool are_same(ValueId a, ValueId b) const {
    const std::optional<Tensor>& first = graph_[a].tensor;
    const std::optional<Tensor>& second = graph_[b].tensor;
    return a == b || (first && second && first->buffer == second->buffer && first->offset == second->offset &&
                      first->type == second->type);
  }

  ValueId read_now(ValueId value) {
    if (graph_[value].is_temporary()) temporaries_.at(value).last_segment = segment();
    return value;
  }

  // `value`, or its copy on `device`.
  ValueId brought_to(int device, ValueId value) {
    if (graph_[value].constant) return value;
    const std::optional<Tensor>& tensor = graph_[value].tensor;
    if ((tensor ? locations_.of_tensor(*tensor) : temporaries_.at(value).device) == device) return read_now(value);
    for (const Copy& copy : fresh_copies_) {
      if (are_same(copy.from, value) && temporaries_.at(copy.to).device == device) return read_now(copy.to);
    }
    const TensorType type = graph_[value].type;
    const Copy copy{read_now(value), graph_.temporary(type).id};
    temporaries_[copy.to] = {copy.to, device, segment(), segment()};
    segments_.back().copies.push_back(copy);
    fresh_copies_.push_back(copy);
    return copy.to;
  }

  Graph& graph_;
  const Locations& locations_;
  std::vector<Segment> segments_;
  std::map<ValueId, KeptValue> temporaries_;  // All so far, kept or not.
  std::vector<Copy> fresh_copies_;            // Those whose source has not changed since.
};

}  // namespace

Partition partition_graph(Graph& graph, const Locations& locations) {
  remove_dead_code(graph);  // Nothing is copied for a node that will not run.
  Partitioner partitioner(graph, locations);
  for (Node& node : std::exchange(graph.nodes(), {})) partitioner.add(std::move(node));
  return partitioner.finish();
}

}  // namespace treadle
