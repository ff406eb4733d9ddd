// What a device offers, and which of that the kernels will use.
#pragma once

#include "backends/gpu/driver.h"
#include "backends/vulkan/instance.h"
#include "backends/vulkan/shaders.h"

namespace treadle::vulkan {

// What portable kernels may assume.
constexpr uint32_t kPortableSharedBytes = 32 << 10;
constexpr uint32_t kPortableThreads = 256;

struct PhysicalDevice {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  gpu::Adapter::Kind kind;
  // A requirement that it does not meet. If there is one, the members below mean nothing.
  std::string lacks;

  std::string driver;
  std::set<std::string> extensions;
  uint32_t queue_family;
  uint32_t timestamp_bits;  // Zero if it has no timestamps.
  int64_t cores;
  int64_t largest_buffer;

  SubgroupShape shape;
  bool full_subgroups;  // Pipelines can ask for them.
  bool chosen_lanes;    // Pipelines must ask for `shape.lanes`.
  uint32_t most_shared_bytes;
  bool matrices;
  bool integer_dot;

  int64_t memory_bytes() const;
  bool meets(std::string_view need) const {
    return need == "matrices" ? matrices : need == "integer_dot" && integer_dot;
  }
};

// The best first, and those that lack something last. TREADLE_VULKAN_BASELINE hides every optional feature.
std::vector<PhysicalDevice> describe_devices(const Instance& vk);

// With one queue, and the features that `device` says are used.
VkDevice create_device(const Instance& vk, const PhysicalDevice& device, std::string_view id);

}  // namespace treadle::vulkan
