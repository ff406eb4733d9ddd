// Seeded graphs over 4 x 4 matrices, where any value fits with any other.
#pragma once

#include "backends/selftest/table.h"

namespace treadle::test {

// Arithmetic and products among stores, accumulations and fills, on slices of one tensor that overlap.
cases::Table random_graphs_with_effects(int count);

// Arithmetic, products and norms of parameters, in layers.
cases::Table random_differentiable_graphs(int count);

}  // namespace treadle::test
