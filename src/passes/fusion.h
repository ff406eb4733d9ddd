// Rewrites that save passes over memory and leave results as they were, up to rounding.
#pragma once

#include "graph/graph.h"

namespace treadle {

// Joins neighbouring pointwise nodes of one shape. Every value is still computed.
void join_pointwise(Graph& graph);

// Everything, for a finished graph:
//   - the loss comes from its own gradient's node;
//   - a sum that follows a product becomes the product's epilogue (residuals, biases, sums of gradients);
//   - a result is written, or added, straight to the tensor that it was bound for;
//   - pointwise nodes are joined, and dead code goes.
void fuse(Graph& graph);

}  // namespace treadle
