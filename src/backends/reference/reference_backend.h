// The oracle for every other backend: each operation's own definition, in float64, on the graph as it was traced.
#pragma once

#include <memory>
#include <vector>

#include "graph/backend.h"

namespace treadle {

std::unique_ptr<Backend> make_reference_backend();

// Runs a graph whose tensors came from a reference backend, and returns one of its temporaries without rounding it.
std::vector<double> evaluate_exactly(Value value);

}  // namespace treadle
