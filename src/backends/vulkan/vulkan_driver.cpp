#include "backends/vulkan/vulkan_driver.h"

#include "backends/vulkan/recording.h"

namespace treadle::vulkan {
namespace {

std::string id_of(size_t index) { return fmt::format("vulkan:{}", index); }

void require_usable(const PhysicalDevice& device, size_t index) {
  require(device.lacks.empty(), "{} ({}) lacks {}; a newer driver may have it", id_of(index),
          device.properties.deviceName, device.lacks);
}

std::string description_of(const PhysicalDevice& device) {
  const SubgroupShape& shape = device.shape;
  std::string text = fmt::format("{}, {}, subgroups of {}", device.properties.deviceName, device.driver, shape.lanes);
  if (device.matrices) text += fmt::format(", {}x{}x{} matrices", shape.matrix_m, shape.matrix_n, shape.matrix_k);
  if (device.integer_dot) text += ", integer dot products";
  return text;
}

class VulkanDriver final : public gpu::Driver {
 public:
  explicit VulkanDriver(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {
    const PhysicalDevice& device = runtime_->context.physical;
    traits_ = {.id = runtime_->context.id,
               .description = description_of(device),
               .narrow = Precision::kF16,
               .lanes = static_cast<int>(device.shape.lanes),
               .cores = device.cores,
               .largest_allocation = runtime_->allocator.largest_piece()};
  }

  const gpu::Traits& traits() const override { return traits_; }
  int64_t available_bytes() const override { return runtime_->allocator.available_bytes(); }
  const gpu::Signature* find_kernel(std::string_view name) override { return runtime_->pipelines.find_kernel(name); }

  std::shared_ptr<gpu::Memory> allocate(int64_t bytes) override {
    auto memory = std::make_shared<DeviceMemory>(runtime_, bytes);
    runtime_->queue.clear(memory->piece());
    return memory;
  }

  void write(const gpu::Memory& memory, int64_t offset, std::span<const std::byte> bytes) override {
    runtime_->queue.write(static_cast<const DeviceMemory&>(memory).piece(), offset, bytes);
  }

  void read(const gpu::Memory& memory, int64_t offset, std::span<std::byte> bytes) override {
    runtime_->queue.read(static_cast<const DeviceMemory&>(memory).piece(), offset, bytes);
  }

  void finish() override { runtime_->queue.finish(); }

  std::unique_ptr<gpu::Recording> record(std::vector<gpu::Launch> launches) override {
    return record_launches(runtime_, std::move(launches));
  }

 private:
  std::shared_ptr<Runtime> runtime_;
  gpu::Traits traits_;
};

}  // namespace

std::vector<gpu::Adapter> list_adapters() {
  const Instance instance;
  const std::vector<PhysicalDevice> devices = describe_devices(instance);
  require_usable(devices.front(), 0);
  std::vector<gpu::Adapter> adapters;
  for (const PhysicalDevice& device : devices) {
    if (!device.lacks.empty()) break;
    adapters.push_back({id_of(adapters.size()), device.properties.deviceName, device.kind, device.memory_bytes()});
  }
  return adapters;
}

std::unique_ptr<gpu::Driver> open_driver(int index) {
  auto instance = std::make_unique<Instance>();
  std::vector<PhysicalDevice> devices = describe_devices(*instance);
  require(index >= 0 && index < std::ssize(devices), "there is no vulkan:{}; the last is {}", index,
          id_of(devices.size() - 1));
  require_usable(devices[index], index);
  return std::make_unique<VulkanDriver>(
      std::make_shared<Runtime>(std::move(instance), std::move(devices[index]), id_of(index)));
}

}  // namespace treadle::vulkan
