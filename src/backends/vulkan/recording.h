// Launches as command buffers, recorded once and submitted for each run.
#pragma once

#include "backends/vulkan/runtime.h"

namespace treadle::vulkan {

std::unique_ptr<gpu::Recording> record_launches(std::shared_ptr<Runtime> runtime, std::vector<gpu::Launch> launches);

}  // namespace treadle::vulkan
