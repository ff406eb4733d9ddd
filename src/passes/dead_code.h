#pragma once

#include "graph/graph.h"

namespace treadle {

// Removes the nodes, and the outputs of pointwise nodes, that no tensor depends on. The first `spared` nodes stay
// whole.
void remove_dead_code(Graph& graph, size_t spared = 0);

}  // namespace treadle
