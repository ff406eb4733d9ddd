// All that one open device has. Memory and recordings share it, so it lasts until the last of them is freed.
#pragma once

#include "backends/vulkan/pipelines.h"
#include "backends/vulkan/queue.h"

namespace treadle::vulkan {

struct Runtime {
  Runtime(std::unique_ptr<Instance> instance, PhysicalDevice physical, std::string id)
      : context(std::move(instance), std::move(physical), std::move(id)) {}

  Context context;
  Allocator allocator{context};
  Pipelines pipelines{context};
  Queue queue{context, allocator};
};

// It holds anything at first.
class DeviceMemory final : public gpu::Memory {
 public:
  DeviceMemory(std::shared_ptr<Runtime> runtime, int64_t size)
      : runtime_(std::move(runtime)), piece_(runtime_->allocator.allocate(size)) {
    address = piece_.block->address + piece_.offset;
    bytes = size;
  }
  ~DeviceMemory() override {
    runtime_->queue.drain();
    runtime_->allocator.free(piece_);
  }
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;

  Piece piece() const { return piece_; }

 private:
  std::shared_ptr<Runtime> runtime_;
  Piece piece_;
};

}  // namespace treadle::vulkan
