// NVIDIA GPUs, through the driver's library, which is loaded when it is first needed.
#pragma once

#include "backends/gpu/driver.h"

namespace treadle::cuda {

// Both throw, saying why, where there is no usable driver.
std::vector<gpu::Adapter> list_adapters();
std::unique_ptr<gpu::Driver> open_driver(int index);

}  // namespace treadle::cuda
