// Device memory. Drivers allow as few as 4,096 allocations, so small buffers share blocks.
#pragma once

#include <list>
#include <map>

#include "backends/vulkan/context.h"

namespace treadle::vulkan {

// One allocation, with a buffer over all of it.
struct Block {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  int64_t bytes = 0;
  gpu::Address address = 0;
  std::byte* mapped = nullptr;      // Null unless the host uses it directly.
  std::map<int64_t, int64_t> gaps;  // The bytes that are free from each offset. No two gaps touch.
  int64_t pieces = 0;
};

struct Piece {
  Block* block = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;
};

class Allocator {
 public:
  explicit Allocator(const Context& context);

  // Its address is a multiple of 256, and it holds anything.
  Piece allocate(int64_t bytes);
  void free(Piece piece);
  // Host memory for copies to and from the device.
  Block make_staging(int64_t bytes) const;

  int64_t largest_piece() const;
  int64_t available_bytes() const;
  // Whether the host reads mapped blocks through its caches. Otherwise a copy by the device is faster.
  bool reads_quickly() const { return (flags_of(type_) & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0; }

 private:
  VkMemoryPropertyFlags flags_of(uint32_t type) const {
    return context_.physical.memory.memoryTypes[type].propertyFlags;
  }
  Owned<VkBuffer> make_buffer(int64_t bytes) const;
  // Its `memory` is null if there is too little.
  Block make_block(int64_t bytes, uint32_t type, bool mapped) const;
  int64_t room_for_blocks() const;

  const Context& context_;
  uint32_t type_ = 0;
  uint32_t staging_type_ = 0;
  bool unified_ = false;
  std::list<Block> blocks_;
};

}  // namespace treadle::vulkan
