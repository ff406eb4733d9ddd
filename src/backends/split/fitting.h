// Deciding how many layers each device takes.
#pragma once

#include "backends/split/rehearsal.h"
#include "backends/split/split_backend.h"

namespace treadle {

struct Workload {
  int layers = 1;  // At least one.
  bool tied_head = false;
  std::vector<Rehearsal> rehearsals;  // Their needs add up.
};

// In proportion to the devices' free memory, but at least one each while there are enough.
Shares share_by_memory(std::span<Backend* const> devices, int layers);

// Whether every device with memory of its own has room for its share.
bool fits(const Shares& shares, const Workload& workload);

// Each of `devices`, from the last to the first, takes as many of the last layers as it has room for. The first share
// is `spare`'s, which takes the rest. Any share may be empty.
Shares fill_devices(Backend& spare, std::span<Backend* const> devices, const Workload& workload);

}  // namespace treadle
