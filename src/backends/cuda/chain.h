// From compute capability 9.0 on, a launch can start while the one before it still runs (programmatic dependent
// launch). In a chain of those, groups are in place and weights are on their way when their inputs are ready. That
// hides most of what lies between kernels, which in decoding is longer than many of them.
#pragma once

#include "backends/cuda/compiled_kernels.h"

namespace treadle::cuda {

// There are some, and all are the program's own kernels, compiled for such a GPU.
bool can_chain(CompiledKernels& kernels, std::span<const gpu::Launch> launches);

// Its run_timed() lets launches overlap as run() does, and gives each the time by which it ends after all earlier ones.
std::unique_ptr<gpu::Recording> record_chain(std::shared_ptr<const Context> context, CompiledKernels& kernels,
                                             std::vector<gpu::Launch> launches);

}  // namespace treadle::cuda
