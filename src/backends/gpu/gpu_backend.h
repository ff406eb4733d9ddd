// The backend of any GPU. Planning and most kernels are the same for all; a driver supplies the rest.
#pragma once

#include <optional>

#include "backends/gpu/driver.h"

namespace treadle {

// No precision means the driver's 16-bit one.
std::unique_ptr<Backend> make_gpu_backend(std::unique_ptr<gpu::Driver> driver, std::optional<Precision> precision,
                                          bool profile = false);

}  // namespace treadle
