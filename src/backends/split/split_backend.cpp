#include "backends/split/split_backend.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "backends/split/split_program.h"

namespace treadle {
namespace split {
namespace {

class SplitBackend final : public Backend {
 public:
  SplitBackend(const Shares& shares, bool tied_head)
      : members_{shares, tied_head, std::vector<std::vector<Tensor>>(shares.size())} {}

  std::string id() const override {
    return joined(",", [](const Share& share) { return share.device->id(); });
  }
  std::string description() const override {
    return joined("; ", [](const Share& share) {
      return fmt::format("{} layer{} in {} on {}", share.layers, share.layers == 1 ? "" : "s",
                         share.device->precision(), share.device->description());
    });
  }

  // The coarsest of its devices'.
  Precision precision() const override {
    for (const Precision coarsest : {Precision::kBF16, Precision::kF16, Precision::kInt16}) {
      if (any([&](const Backend& device) { return device.precision() == coarsest; })) return coarsest;
    }
    return Precision::kF32;
  }
  bool rounds_attention() const override { return any(&Backend::rounds_attention); }
  bool uses_host_memory() const override { return !any(std::not_fn(&Backend::uses_host_memory)); }

  // These three, as allocate(), are about what belongs to no layer.
  int64_t available_bytes() const override { return device_for(kNoLayer).available_bytes(); }
  int64_t largest_tensor_bytes() const override { return device_for(kNoLayer).largest_tensor_bytes(); }
  int64_t packed_bytes(const TensorType& weight) const override { return device_for(kNoLayer).packed_bytes(weight); }

  std::vector<const Backend*> devices() const override {
    std::vector<const Backend*> devices;
    devices.reserve(members_.shares.size());
    for (const Share& share : members_.shares) devices.push_back(share.device);
    return devices;
  }
  const Backend& device_for(int layer) const override { return members_.device(members_.number_for(layer)); }

  Tensor allocate(const TensorType& type) override { return allocate_for(kNoLayer, type); }
  Tensor allocate_for(int layer, const TensorType& type) override {
    const int number = members_.number_for(layer);
    Tensor tensor = members_.device(number).allocate(type);
    tensor.buffer = std::make_shared<SplitBuffer>(number, std::move(tensor.buffer));
    return tensor;
  }

  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) override {
    members_.device(device_number(tensor)).write_bytes(inner_tensor(tensor), bytes);
  }
  void read_bytes(const Tensor& tensor, std::span<std::byte> bytes) override {
    finish();
    members_.device(device_number(tensor)).read_bytes(inner_tensor(tensor), bytes);
  }
  void finish() override {
    for (const Share& share : members_.shares) share.device->finish();
  }

  std::unique_ptr<Program> compile(Graph graph) override { return compile_program(members_, std::move(graph)); }

  double measure_operations_per_second() override { return in_turn(&Backend::measure_operations_per_second); }
  double measure_quantized_operations_per_second() override {
    return in_turn(&Backend::measure_quantized_operations_per_second);
  }
  double measure_bytes_per_second() override { return in_turn(&Backend::measure_bytes_per_second); }

  std::vector<KernelProfile> profile() const override {
    std::vector<KernelProfile> rows;
    for (const Backend* device : devices()) {
      for (KernelProfile& row : device->profile()) {
        row.kernel.insert(0, device->id() + " ");
        rows.push_back(std::move(row));
      }
    }
    if (!rows.empty() && members_.copies.calls > 0) rows.push_back(members_.copies);
    return rows;
  }

 private:
  std::string joined(std::string_view separator, std::string (*text)(const Share&)) const {
    std::vector<std::string> texts(members_.shares.size());
    std::ranges::transform(members_.shares, texts.begin(), text);
    return fmt::format("{}", fmt::join(texts, separator));
  }

  bool any(const std::function<bool(const Backend&)>& holds) const {
    return std::ranges::any_of(members_.shares, [&](const Share& share) { return holds(*share.device); });
  }

  // The devices work one after another, each on its share.
  double in_turn(double (Backend::*measure)()) {
    double layers = 0;
    double seconds = 0;
    for (const Share& share : members_.shares) {
      const double rate = (share.device->*measure)();
      if (rate == 0) return 0;
      layers += share.layers;
      seconds += share.layers / rate;
    }
    return layers / seconds;
  }

  Members members_;
};

}  // namespace
}  // namespace split

std::unique_ptr<Backend> make_split_backend(Shares shares, bool tied_head) {
  std::erase_if(shares, [](const Share& share) { return share.layers == 0; });
  assert(!shares.empty());
  return std::make_unique<split::SplitBackend>(shares, tied_head);
}

}  // namespace treadle
