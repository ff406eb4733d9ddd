// What `--device auto` may choose, and the check that a GPU must pass first.
#pragma once

#include <functional>

#include "backends/devices.h"
#include "backends/gpu_apis.h"

namespace treadle {

using Remark = std::function<void(std::string_view)>;

// The ids of its GPUs that are not software, the best first. It remarks on hardware whose driver fails.
std::vector<std::string> real_gpus(const GpuApi& api, const Remark& remark);

// Small cases of the table that between them reach every family of kernels.
std::span<const std::string_view> quick_check_cases();

// Throws unless the GPU passes those, at the precision that it is opened with. A pass is remembered in the user's cache
// folder, for this device, driver, precision and build.
std::unique_ptr<Backend> open_checked_gpu(const DeviceOptions& options, const Remark& remark);

}  // namespace treadle
