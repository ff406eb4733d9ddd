// What carries out launches: the program's own kernels, or calls to a library.
#pragma once

#include "backends/cuda/context.h"
#include "backends/gpu/driver.h"

namespace treadle::cuda {

// Puts one launch on a stream, which may be capturing, so it must neither allocate nor wait. Launches on different
// streams run side by side: a workspace has to be one of the launch's own buffers.
using Enqueue = std::function<void(CUstream)>;

// Both functions are called with the device's context current, and never during a capture.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Null unless it has that kernel, and this device can run it.
  virtual const gpu::Signature* find_kernel(std::string_view name) = 0;
  // Does all that is slow, such as loading code or choosing an algorithm. The result does not outlive the launcher.
  virtual Enqueue prepare(const gpu::Launch& launch) = 0;
};

}  // namespace treadle::cuda
