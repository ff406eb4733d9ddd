// The kernels that nvcc compiled into the program. Each is a module, loaded when it is first launched.
#pragma once

#include "backends/cuda/launcher.h"

namespace treadle::cuda {

std::unique_ptr<Launcher> make_compiled_kernels(const Context& context);

}  // namespace treadle::cuda
