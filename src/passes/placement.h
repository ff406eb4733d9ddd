// Cuts a graph into segments that each run on one device. A device is only a number here.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace treadle {

struct Locations {
  std::function<int(int layer)> of_layer;
  std::function<int(const Tensor&)> of_tensor;
};

// From a tensor or a temporary on another device, to a new temporary.
struct Copy {
  ValueId from;
  ValueId to;
};

struct Segment {
  int device;
  std::vector<Copy> copies;  // Made before its nodes run.
  std::vector<Node> nodes;   // They touch only constants, and values on its device.
};

// A temporary that needs a tensor, since a copy or more than one segment touches it.
struct KeptValue {
  ValueId value;
  int device;
  int64_t first_segment;
  int64_t last_segment;
};

struct Partition {
  std::vector<Segment> segments;  // They run in order.
  std::vector<KeptValue> kept;
};

// Takes the graph's nodes. One that writes a tensor runs where that lives, and any other on its layer's device. A value
// is copied once to each other device that reads it, and a tensor again after it has changed.
Partition partition_graph(Graph& graph, const Locations& locations);

}  // namespace treadle
