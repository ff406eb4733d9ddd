// From the flags about devices to the backend that runs a model.
#pragma once

#include "backends/devices.h"
#include "backends/split/fitting.h"

namespace treadle {

struct DeviceRequest : DeviceOptions {  // Its `device` may also be "auto", or a list.
  std::optional<int64_t> gpu_layers;    // None for as many as fit.
  // Stands in for a `precision` that was not given, on the devices that have it.
  std::optional<Precision> preferred_precision;
  std::function<void(std::string_view)> remark = [](std::string_view) {};  // Shows a line to the user.
};

class DeviceSet {
 public:
  // Opens what the request names. A missing device is an error, never a fallback.
  explicit DeviceSet(DeviceRequest request);

  const std::vector<Backend*>& devices() const { return devices_; }
  // The result of place(). Before that, the devices with an equal share each.
  Backend& backend() const { return *backend_; }
  // Shares the layers among the devices. The CPU takes those beyond `gpu_layers`, or those that do not fit.
  Backend& place(const Workload& workload);

 private:
  void open_automatically();
  void open_list();
  Backend& open(const std::string& name, std::span<const std::string> all_names);
  Backend& cpu();
  Shares choose_shares(const Workload& workload);
  Shares overflow(const Workload& workload);
  Backend& use(Shares shares, bool tied_head);

  DeviceRequest request_;
  std::vector<std::unique_ptr<Backend>> opened_;  // Splits too, after the devices that they are made of.
  std::vector<Backend*> devices_;
  Backend* cpu_ = nullptr;
  Backend* backend_ = nullptr;
};

}  // namespace treadle
