// The Vulkan loader, its functions and their errors.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace treadle::vulkan {

// clang-format off
#define TREADLE_VULKAN_FUNCTIONS(F) \
  F(vkDestroyInstance) F(vkEnumeratePhysicalDevices) F(vkEnumerateDeviceExtensionProperties) \
  F(vkGetPhysicalDeviceProperties) F(vkGetPhysicalDeviceProperties2) F(vkGetPhysicalDeviceFeatures2) \
  F(vkGetPhysicalDeviceMemoryProperties) F(vkGetPhysicalDeviceMemoryProperties2) \
  F(vkGetPhysicalDeviceQueueFamilyProperties) F(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR) \
  F(vkCreateDevice) F(vkDestroyDevice) F(vkGetDeviceQueue) F(vkQueueSubmit) \
  F(vkCreateSemaphore) F(vkDestroySemaphore) F(vkWaitSemaphores) \
  F(vkCreateBuffer) F(vkDestroyBuffer) F(vkGetBufferMemoryRequirements) F(vkGetBufferDeviceAddress) \
  F(vkAllocateMemory) F(vkFreeMemory) F(vkBindBufferMemory) F(vkMapMemory) \
  F(vkCreateShaderModule) F(vkDestroyShaderModule) F(vkCreatePipelineLayout) F(vkDestroyPipelineLayout) \
  F(vkCreatePipelineCache) F(vkDestroyPipelineCache) F(vkGetPipelineCacheData) \
  F(vkCreateComputePipelines) F(vkDestroyPipeline) \
  F(vkCreateQueryPool) F(vkDestroyQueryPool) F(vkGetQueryPoolResults) \
  F(vkCreateCommandPool) F(vkDestroyCommandPool) F(vkAllocateCommandBuffers) F(vkFreeCommandBuffers) \
  F(vkBeginCommandBuffer) F(vkEndCommandBuffer) F(vkCmdPipelineBarrier) F(vkCmdCopyBuffer) F(vkCmdFillBuffer) \
  F(vkCmdBindPipeline) F(vkCmdPushConstants) F(vkCmdDispatch) F(vkCmdResetQueryPool) F(vkCmdWriteTimestamp)
// clang-format on

class Instance {
 public:
  // Throws where there is no loader or no driver.
  Instance();
  ~Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  std::vector<VkPhysicalDevice> physical_devices() const;

#define TREADLE_DECLARE(name) PFN_##name name = nullptr;
  TREADLE_VULKAN_FUNCTIONS(TREADLE_DECLARE)  // NOLINT(readability-identifier-naming)
#undef TREADLE_DECLARE

 private:
  VkInstance handle_ = nullptr;
};

// Throws unless `result` is a success. `action` completes "could not ...".
void check(VkResult result, std::string_view device, std::string_view action);

// Calls `list(count, items)` for the count and then for the items, which start as copies of `blank`.
template <class Item, class List>
std::vector<Item> enumerate(List list, Item blank = {}) {
  uint32_t count = 0;
  list(&count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) list(&count, items.data());
  items.resize(count);
  return items;
}

template <class List>
std::set<std::string> extension_names(List list) {
  std::set<std::string> names;
  for (const auto& extension : enumerate<VkExtensionProperties>(list)) names.insert(extension.extensionName);
  return names;
}

// Puts `link` into the chain of structures that starts at `head`.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(static_cast<const void*>(head.pNext));
  head.pNext = &link;
}

}  // namespace treadle::vulkan
