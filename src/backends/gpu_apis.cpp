#include "backends/gpu_apis.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "backends/cuda/cuda_driver.h"
#include "backends/vulkan/vulkan_driver.h"

namespace treadle {

std::vector<gpu::Adapter> GpuApi::adapters() const {
  std::vector<gpu::Adapter> found = list_adapters();
  require(!found.empty(), "its driver finds no GPU");
  return found;
}

std::vector<gpu::Adapter> GpuApi::adapters_by_merit() const {
  std::vector<gpu::Adapter> ranked = adapters();
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const gpu::Adapter& adapter) { return std::pair(adapter.kind, adapter.memory_bytes); });
  return ranked;
}

std::vector<GpuApi> gpu_apis() {
  return {
#ifdef TREADLE_HAS_CUDA
      {"cuda", Precision::kBF16, cuda::list_adapters, cuda::open_driver},
#endif
#ifdef TREADLE_HAS_VULKAN
      {"vulkan", Precision::kF16, vulkan::list_adapters, vulkan::open_driver},
#endif
  };
}

std::optional<GpuApi> find_gpu_api(std::string_view device) {
  for (const GpuApi& api : gpu_apis()) {
    if (api.name == device.substr(0, device.find(':'))) return api;
  }
  return std::nullopt;
}

}  // namespace treadle
