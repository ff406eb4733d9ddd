#pragma once

#include "graph/graph.h"

namespace treadle {

// A matrix with x's singular vectors, and singular values within a half of 1 for all but its faintest directions.
Value orthogonalise(Value x);

}  // namespace treadle
