// A device's limits, found by timing its own kernels on work that grows until it takes a moment.
#pragma once

#include "graph/backend.h"

namespace treadle::gpu {

double time_products(Backend& backend);  // Operations a second.
double time_reading(Backend& backend);   // Bytes a second.

}  // namespace treadle::gpu
