#pragma once

#include "passes/gradients.h"

namespace treadle {

// Makes the backward nodes, which follow the first `forward_count`, use fresh copies of the forward results that
// `policy` drops. Each copy is computed just before its first use, so the original's memory is free in between.
void recompute_activations(Graph& graph, size_t forward_count, Recompute policy);

}  // namespace treadle
