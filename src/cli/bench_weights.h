// Random weights for timing, which are ready in a moment at any size.
#pragma once

#include "models/model.h"

namespace treadle {

// They keep activations near 1. Large matrices have `matrix_type` where their rows are whole blocks of it, and the rest
// is float32. Parameters of one width overlap in memory, each from its own start, and a backend packs each separately.
Weights overlapping_weights(const Architecture& architecture, DType matrix_type, uint64_t seed);

}  // namespace treadle
