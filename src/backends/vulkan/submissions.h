// A display's watchdog resets a GPU that spends too long on one submission, so a program is cut into several.
#pragma once

#include "backends/gpu/driver.h"

namespace treadle::vulkan {

// Some of a launch's groups.
struct Part {
  size_t launch;
  int64_t first_group;
  int64_t groups;
};

// The parts of each submission, in the launches' order.
std::vector<std::vector<Part>> cut_into_submissions(std::span<const gpu::Launch> launches, gpu::Adapter::Kind kind,
                                                    int64_t cores);

}  // namespace treadle::vulkan
