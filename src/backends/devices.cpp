#include "backends/devices.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/gpu_apis.h"
#include "backends/reference/reference_backend.h"

namespace treadle {
namespace {

// The API's name alone means its best device.
std::unique_ptr<gpu::Driver> open_named_driver(const GpuApi& api, const std::string& name) {
  try {
    const std::string id = name == api.name ? api.adapters_by_merit().front().id : name;
    std::vector<std::string> ids;
    for (const gpu::Adapter& adapter : api.adapters()) ids.push_back(adapter.id);
    const auto found = std::ranges::find(ids, id);
    require(found != ids.end(), "there is only {}", fmt::format("{}", fmt::join(ids, ", ")));
    return api.open_driver(static_cast<int>(found - ids.begin()));
  } catch (const Error& error) {
    fail("cannot use --device {}: {}", name, error.what());
  }
}

}  // namespace

std::vector<std::string> built_backends() {
  std::vector<std::string> ids = {"cpu"};
  for (const GpuApi& api : gpu_apis()) ids.emplace_back(api.name);
  ids.emplace_back("reference");
  return ids;
}

std::unique_ptr<Backend> open_device(const DeviceOptions& options) {
  const std::string& name = options.device;
  if (name == "cpu") return make_cpu_backend(options);
  if (const std::optional<GpuApi> api = find_gpu_api(name)) {
    return make_gpu_backend(open_named_driver(*api, name), options.precision, options.profile);
  }
  require(name == "reference", "there is no device \"{}\" in this build; use auto, {}", name,
          fmt::format("{}", fmt::join(built_backends(), " or ")));
  require(options.precision.value_or(Precision::kF32) == Precision::kF32,
          "the reference device has only --precision f32");
  return make_reference_backend();
}

}  // namespace treadle
