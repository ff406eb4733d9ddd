// Finding and opening devices.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/backend.h"

namespace treadle {

struct DeviceOptions {
  std::string device = "cpu";          // As `--device` spells it.
  int threads = 0;                     // Zero for every core that the process may use.
  std::optional<Precision> precision;  // None for the device's default.
  std::string instruction_set;         // For the CPU; empty for the best.
  bool profile = false;
};

// The ids of the backends in this build.
std::vector<std::string> built_backends();

// One device, such as "cpu" or "cuda:1". A missing one is an error, never a fallback.
std::unique_ptr<Backend> open_device(const DeviceOptions& options);

}  // namespace treadle
