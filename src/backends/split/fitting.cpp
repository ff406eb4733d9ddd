#include "backends/split/fitting.h"

#include <algorithm>
#include <ranges>

#include "graph/headroom.h"

namespace treadle {
namespace {

bool has_room(const Backend& device, int64_t bytes) {
  return bytes <= without_headroom(device, device.available_bytes());
}

std::map<const Backend*, int64_t> needs_of(const Shares& shares, const Workload& workload) {
  const std::unique_ptr<Backend> trial = make_split_backend(shares, workload.tied_head);
  std::map<const Backend*, int64_t> total;
  for (const Rehearsal& rehearsal : workload.rehearsals) {
    for (const auto& [device, bytes] : rehearse(*trial, rehearsal)) total[device] += bytes;
  }
  return total;
}

}  // namespace

// Each layer goes to the device that then has the most memory for each of its layers.
Shares share_by_memory(std::span<Backend* const> devices, int layers) {
  Shares shares;
  std::map<const Backend*, double> available;
  for (Backend* device : devices) {
    shares.push_back({device, 0});
    available[device] = static_cast<double>(device->available_bytes());
  }
  const auto claim = [&](const Share& share) {
    return std::pair(share.layers == 0, available[share.device] / (share.layers + 0.5));
  };
  for (int layer = 0; layer < layers; ++layer) ++std::ranges::max_element(shares, {}, claim)->layers;
  return shares;
}

bool fits(const Shares& shares, const Workload& workload) {
  if (std::ranges::all_of(shares, &Backend::uses_host_memory, &Share::device)) return true;
  return std::ranges::all_of(needs_of(shares, workload), [](const auto& need) {
    return need.first->uses_host_memory() || has_room(*need.first, need.second);
  });
}

Shares fill_devices(Backend& spare, std::span<Backend* const> devices, const Workload& workload) {
  Shares shares = {{&spare, workload.layers}};
  for (Backend* device : std::views::reverse(devices)) {
    const int left = shares[0].layers;
    shares.insert(shares.begin() + 1, {device, 0});
    const auto give = [&](int layers) {
      shares[0].layers = left - layers;
      shares[1].layers = layers;
    };
    int fitting = 0;
    for (int too_many = left + 1; too_many - fitting > 1;) {
      const int middle = (fitting + too_many) / 2;
      give(middle);
      (has_room(*device, needs_of(shares, workload)[device]) ? fitting : too_many) = middle;
    }
    give(fitting);
  }
  return shares;
}

}  // namespace treadle
