// How a launch takes part in a chain; see chain.h. It is every kernel's second parameter, so nvcc reads this too.
#pragma once

#include <cstdint>

namespace treadle::cuda {

// A launch may start once every group of the previous one has let it, and can wait for that one to finish. Each waits
// at some point, so none finishes before an earlier one.
struct Link {
  // In its stage, which is launches that do not depend on each other.
  enum Place : uint8_t {
    kAlone,  // Lets the next start at once, and waits before it runs.
    kFirst,  // Waits before it lets the next start, so the earlier stages have finished when that does.
    kLater,  // Can therefore run at once. It waits at its end.
  };

  Place place = kAlone;
  bool follows = false;  // The previous launch on its stream is in the chain too.
  // Unless 0, addresses of times on the device's clock, in nanoseconds, which the launch raises to its own.
  uint64_t start_time = 0;
  uint64_t end_time = 0;
};

}  // namespace treadle::cuda
