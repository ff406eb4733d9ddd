#include "generate/budget.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"
#include "core/units.h"

namespace treadle {

int64_t bucket_for(int64_t count) {
  return round_up(count, std::max<int64_t>(1, std::bit_floor(static_cast<uint64_t>(count)) / 8));
}

int64_t packed_bytes(const Backend& backend, const Outline& outline, const NamedTensors& weights) {
  int64_t bytes = 0;
  for (const Parameter& parameter : outline.parameters) {
    bytes += backend.device_for(parameter.layer).packed_bytes(weights.at(parameter.name).type);
  }
  return bytes;
}

void require_memory(const Backend& backend, const std::function<int64_t(const Backend& device)>& bytes,
                    std::string_view what) {
  for (const Backend* device : backend.devices()) {
    const int64_t needed = bytes(*device);
    if (needed == 0) continue;
    const int64_t available = device->available_bytes();
    require(needed <= available, "{} needs {} of memory, but {} has {} free; use a smaller model or context (-c){}",
            what, format_bytes(needed), device->id(), format_bytes(available),
            device->uses_host_memory() ? "" : ", or fewer --gpu-layers");
  }
}

std::unique_ptr<Program> BudgetedCompiler::compile(Graph graph, DeviceBytes untouched_bytes) {
  std::unique_ptr<Program> program = backend_->compile(std::move(graph));
  const auto bytes = [&](const Backend& device) {
    const int64_t working = program->working_bytes_on(device);
    return working > 0 ? working + untouched_bytes[&device] : 0;
  };
  require_memory(*backend_, bytes, "running the model");
  return program;
}

}  // namespace treadle
