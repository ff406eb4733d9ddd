#include "backends/device_set.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "backends/automatic.h"
#include "backends/gpu_apis.h"
#include "core/units.h"

namespace treadle {
namespace {

std::vector<std::string> names_in(std::string_view list) {
  std::vector<std::string> names;
  for (const auto name : std::views::split(list, ',')) names.emplace_back(name.begin(), name.end());
  if (names.empty()) names.emplace_back();
  return names;
}

bool device_has(std::string_view name, Precision precision) {
  if (precision == Precision::kF32) return true;
  const std::optional<GpuApi> api = find_gpu_api(name);
  return api ? precision == api->narrow : name == "cpu" && precision != Precision::kF16;
}

std::optional<Precision> precision_for(const DeviceRequest& request, const std::string& name,
                                       std::span<const std::string> all_names) {
  const std::optional<Precision> wanted = request.precision ? request.precision : request.preferred_precision;
  if (!wanted || wanted == Precision::kF32) return wanted;
  const auto has_it = [&](const std::string& each) { return device_has(each, *wanted); };
  if (std::ranges::none_of(all_names, has_it)) return request.precision;  // The device then says what it has.
  // A GPU's format may be slow on a CPU.
  const bool meant_for_gpu = name == "cpu" && std::ranges::any_of(all_names, [&](const std::string& each) {
                               return each != name && has_it(each);
                             });
  return has_it(name) && !meant_for_gpu ? wanted : std::nullopt;
}

// For the device `name`, which is used together with `all_names`.
DeviceOptions options_for(const DeviceRequest& request, const std::string& name,
                          std::span<const std::string> all_names) {
  return {name, request.threads, precision_for(request, name, all_names), request.instruction_set, request.profile};
}

std::string describe_shares(const Shares& shares) {
  std::vector<std::string> parts;
  for (const Share& share : shares) {
    if (share.layers > 0) parts.push_back(fmt::format("{} on {}", share.layers, share.device->id()));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

DeviceSet::DeviceSet(DeviceRequest request) : request_(std::move(request)) {
  request_.device == "auto" ? open_automatically() : open_list();
  if (request_.gpu_layers) {
    std::erase(devices_, cpu_);
    require(request_.gpu_layers == 0 || !devices_.empty(), "--gpu-layers {} needs a GPU, and {}", *request_.gpu_layers,
            request_.device == "auto" ? "none is usable; `treadle devices` says why" : "--device names none");
    if (request_.gpu_layers == 0) devices_.clear();
  }
  if (devices_.empty()) devices_ = {&cpu()};
  Shares equal;
  for (Backend* device : devices_) equal.push_back({device, 1});
  use(std::move(equal), false);
}

void DeviceSet::open_automatically() {
  if (request_.gpu_layers ? request_.gpu_layers == 0 : !request_.instruction_set.empty()) return;
  for (const GpuApi& api : gpu_apis()) {
    if (request_.precision && !device_has(api.name, *request_.precision)) continue;
    for (const std::string& name : real_gpus(api, request_.remark)) {
      try {
        devices_ = {
            opened_.emplace_back(open_checked_gpu(options_for(request_, name, {&name, 1}), request_.remark)).get()};
        return;
      } catch (const Error& error) {
        request_.remark(fmt::format("warning: not using {}: {}", name, error.what()));
      }
    }
  }
}

void DeviceSet::open_list() {
  const std::vector<std::string> names = names_in(request_.device);
  for (const std::string& name : names) {
    require(name != "auto", "--device {}: auto cannot be part of a list", request_.device);
    Backend& device = open(name, names);
    require(!std::ranges::contains(devices_, device.id(), &Backend::id), "--device {} names {} twice", request_.device,
            device.id());
    devices_.push_back(&device);
    if (name == "cpu") cpu_ = &device;
  }
}

Backend& DeviceSet::open(const std::string& name, std::span<const std::string> all_names) {
  return *opened_.emplace_back(open_device(options_for(request_, name, all_names)));
}

Backend& DeviceSet::cpu() {
  if (cpu_ != nullptr) return *cpu_;
  std::vector<std::string> names = {"cpu"};
  for (const Backend* device : devices_) names.push_back(device->id());
  return *(cpu_ = &open("cpu", names));
}

Backend& DeviceSet::place(const Workload& workload) { return use(choose_shares(workload), workload.tied_head); }

Shares DeviceSet::choose_shares(const Workload& workload) {
  if (request_.gpu_layers > 0) {
    const auto given = static_cast<int>(std::min<int64_t>(*request_.gpu_layers, workload.layers));
    Shares shares = share_by_memory(devices_, given);
    if (given < workload.layers) shares.insert(shares.begin(), {&cpu(), workload.layers - given});
    return shares;
  }
  Shares shares = share_by_memory(devices_, workload.layers);
  return fits(shares, workload) ? shares : overflow(workload);
}

Shares DeviceSet::overflow(const Workload& workload) {
  std::vector<Backend*> gpus = devices_;
  std::erase_if(gpus, std::mem_fn(&Backend::uses_host_memory));
  const auto named_spare = std::ranges::find_if(devices_, &Backend::uses_host_memory);
  Shares shares = fill_devices(named_spare != devices_.end() ? **named_spare : cpu(), gpus, workload);
  require(shares.front().layers < workload.layers || request_.device == "auto",
          "{} has {} of memory free, which is too little for even one layer; use a smaller model, context (-c) or "
          "batch, or --device cpu",
          gpus.back()->id(), format_bytes(gpus.back()->available_bytes()));
  if (shares.front().layers > 0) {
    request_.remark(fmt::format("Not all {} layers fit in GPU memory: {}", workload.layers, describe_shares(shares)));
  }
  return shares;
}

Backend& DeviceSet::use(Shares shares, bool tied_head) {
  std::erase_if(shares, [](const Share& share) { return share.layers == 0; });
  backend_ = shares.size() == 1 ? shares.front().device
                                : opened_.emplace_back(make_split_backend(std::move(shares), tied_head)).get();
  return *backend_;
}

}  // namespace treadle
