// All that a model remembers of one sequence, on the host. It depends on no slot, page or device.
#pragma once

#include "formats/named_tensors.h"

namespace treadle {

// Copies share their elements.
struct Snapshot {
  int64_t length = 0;   // In tokens.
  NamedTensors caches;  // Each [length, width], in f32 or f16.
  NamedTensors states;  // Each f32[width].
};

}  // namespace treadle
