// How a launch takes part in a chain; see chain.h. It is every kernel's second parameter, so nvcc reads this too.
#pragma once

#include <cstdint>

namespace treadle::cuda {

// Each launch lets the next start at once, and waits for the previous one to finish before it touches any result.
struct Link {
  bool follows = false;  // The previous launch on its stream is in the chain too.
  // Unless 0, addresses of times on the device's clock, in nanoseconds, which the launch raises to its own.
  uint64_t start_time = 0;
  uint64_t end_time = 0;
};

}  // namespace treadle::cuda
