#pragma once

#include <algorithm>

#include "graph/backend.h"

namespace treadle {

// How much of the `available` bytes a plan should count on. A GPU's driver rounds allocations up and needs some of its
// own, and small programs come and go.
inline int64_t without_headroom(const Backend& device, int64_t available) {
  constexpr int64_t kMostHeadroom = int64_t{1} << 30;
  return device.uses_host_memory() ? available : available - std::min(available / 10, kMostHeadroom);
}

}  // namespace treadle
