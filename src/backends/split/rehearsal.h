// Learns what some work would take of each device, without allocating that or running anything.
#pragma once

#include <functional>
#include <map>

#include "graph/backend.h"

namespace treadle {

// Does the work that needs the most memory, with one model's weights. On the backend that it is given, every allocation
// fits, runs and writes do nothing, and reads give zeros.
using Rehearsal = std::function<void(Backend&)>;

std::map<const Backend*, int64_t> rehearse(Backend& backend, const Rehearsal& work);

}  // namespace treadle
