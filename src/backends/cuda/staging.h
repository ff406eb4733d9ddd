// Pinned memory through which writes reach the device, so that the host need not wait for earlier runs.
#pragma once

#include <array>
#include <span>

#include "backends/cuda/context.h"

namespace treadle::cuda {

// The host fills one half while the device empties the other. It waits only on coming back to a half still in use.
class Staging {
 public:
  explicit Staging(const Context& context);

  void write(CUdeviceptr address, std::span<const std::byte> bytes);

 private:
  void change_halves();

  const Context& context_;
  Owned<void*> memory_;
  std::array<Owned<CUevent>, 2> emptied_;
  size_t half_ = 0;
  size_t used_ = 0;  // Bytes of that half.
};

}  // namespace treadle::cuda
