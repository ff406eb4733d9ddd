#include "backends/devices.h"

#include <fmt/ranges.h>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/cuda/cuda_driver.h"
#include "backends/reference/reference_backend.h"
#include "backends/vulkan/vulkan_driver.h"

namespace treadle {

std::vector<std::string> built_backends() { return {"cpu", "reference"}; }

std::unique_ptr<Backend> open_device(const DeviceOptions& options) {
  if (options.device == "auto" || options.device == "cpu") return make_cpu_backend(options);
#ifdef TREADLE_HAS_VULKAN
  if (options.device == "vulkan") return make_gpu_backend(vulkan::open_driver(0), options.precision, options.profile);
#endif
#ifdef TREADLE_HAS_CUDA
  if (options.device.starts_with("cuda")) {
    const int index = options.device == "cuda" ? 0 : std::atoi(options.device.c_str() + 5);
    return make_gpu_backend(cuda::open_driver(index), options.precision, options.profile);
  }
#endif
  require(options.device == "reference", "there is no device \"{}\" in this build; use auto, {}", options.device,
          fmt::format("{}", fmt::join(built_backends(), " or ")));
  require(options.precision.value_or(Precision::kF32) == Precision::kF32,
          "the reference device has only --precision f32");
  return make_reference_backend();
}

}  // namespace treadle
