#pragma once

#include <string>
#include <vector>

#include "backends/devices.h"

namespace treadle {

std::unique_ptr<Backend> make_cpu_backend(const DeviceOptions& options);

// Those that this processor runs, the best first.
std::vector<std::string> cpu_instruction_sets();

}  // namespace treadle
