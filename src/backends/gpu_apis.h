// The ways in which this build reaches GPUs.
#pragma once

#include "backends/gpu/driver.h"

namespace treadle {

struct GpuApi {
  std::string_view name;  // As `--device` spells it.
  Precision narrow;       // Its one precision besides f32.
  // Both throw, saying why, where there is no usable driver.
  std::vector<gpu::Adapter> (*list_adapters)();
  std::unique_ptr<gpu::Driver> (*open_driver)(int index);

  // It throws if there are none, too.
  std::vector<gpu::Adapter> adapters() const;
  // Discrete ones, then integrated ones, then software; within a kind, those with more memory first.
  std::vector<gpu::Adapter> adapters_by_merit() const;
};

// The faster first.
std::vector<GpuApi> gpu_apis();
// That of a device such as "cuda" or "cuda:1".
std::optional<GpuApi> find_gpu_api(std::string_view device);

}  // namespace treadle
