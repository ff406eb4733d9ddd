// A Vulkan layer that changes what lavapipe reports, and injects failures. It goes below the validation layer, which
// then holds the program to what was reported. It serves one device. Its settings are environment variables:
//
//   PRETEND_DISCRETE=1         a discrete card, whose own memory the host cannot map
//   PRETEND_PORTABILITY=1      a driver on top of another API, with no timestamps
//   PRETEND_NO_ADDRESSES=1     no bufferDeviceAddress
//   PRETEND_BUDGET=N           the bytes that a discrete card offers
//   PRETEND_MEMORY=N           the bytes after which its allocations fail, whatever it offers
//   PRETEND_LARGEST_BUFFER=N   bytes
//   PRETEND_ALLOCATIONS=N      the most at once
//   PRETEND_GROUPS=N           the most in a dispatch
//   PRETEND_LOST_ONCE=PATH     the device is lost once that file exists
#include <unistd.h>
#include <vulkan/vk_layer.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>

namespace {

constexpr uint32_t kCardType = 0;  // Also its heap. The host's are 1.

template <class T>
T setting(const char* name, T otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : static_cast<T>(std::stoll(text));
}

bool is_discrete() { return setting("PRETEND_DISCRETE", false); }
bool is_layered() { return setting("PRETEND_PORTABILITY", false); }

bool is_lost() {
  const char* path = std::getenv("PRETEND_LOST_ONCE");
  return path != nullptr && ::access(path, F_OK) == 0;
}

PFN_vkGetInstanceProcAddr next_instance_function;
PFN_vkGetDeviceProcAddr next_device_function;
std::map<std::string, PFN_vkVoidFunction, std::less<>> next_functions;  // Of those that this layer replaces.
std::map<VkDeviceMemory, VkDeviceSize> on_card;

#define NEXT(name) reinterpret_cast<PFN_##name>(next_functions.at(#name))

VkDeviceSize bytes_on_card() {
  VkDeviceSize total = 0;
  for (const auto& [memory, bytes] : on_card) total += bytes;
  return total;
}

template <class T>
T* find_link(const void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<T*>(link);
}

// Takes this layer's entry off the loader's list of layers.
template <class Info>
auto* take_layer_link(const void* chain, VkStructureType type) {
  Info* info = find_link<Info>(chain, type);
  while (info->function != VK_LAYER_LINK_INFO) info = find_link<Info>(info->pNext, type);
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

void change(VkPhysicalDeviceProperties& device) {
  VkPhysicalDeviceLimits& limits = device.limits;
  if (is_discrete()) device.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  limits.maxMemoryAllocationCount = setting("PRETEND_ALLOCATIONS", limits.maxMemoryAllocationCount);
  limits.maxComputeWorkGroupCount[0] = setting("PRETEND_GROUPS", limits.maxComputeWorkGroupCount[0]);
}

void change(VkPhysicalDeviceMemoryProperties& memory) {
  if (!is_discrete()) return;
  memory.memoryHeapCount = memory.memoryTypeCount = 2;
  memory.memoryHeaps[1] = {memory.memoryHeaps[0].size, 0};
  memory.memoryTypes[1] = {memory.memoryTypes[0].propertyFlags & ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 1};
  memory.memoryTypes[kCardType] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, kCardType};
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  NEXT(vkGetPhysicalDeviceProperties)(device, properties);
  change(*properties);
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  NEXT(vkGetPhysicalDeviceProperties2)(device, properties);
  change(properties->properties);
  if (auto* more = find_link<VkPhysicalDeviceVulkan11Properties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)) {
    more->maxMemoryAllocationSize = setting("PRETEND_LARGEST_BUFFER", more->maxMemoryAllocationSize);
  }
}

void get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  NEXT(vkGetPhysicalDeviceFeatures2)(device, features);
  auto* more =
      find_link<VkPhysicalDeviceVulkan12Features>(features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  if (more != nullptr && setting("PRETEND_NO_ADDRESSES", false)) more->bufferDeviceAddress = VK_FALSE;
}

void get_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  NEXT(vkGetPhysicalDeviceMemoryProperties)(device, memory);
  change(*memory);
}

void get_memory2(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2* memory) {
  NEXT(vkGetPhysicalDeviceMemoryProperties2)(device, memory);
  change(memory->memoryProperties);
  auto* budget = find_link<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
      memory, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
  if (budget == nullptr || !is_discrete()) return;
  budget->heapBudget[kCardType] = setting("PRETEND_BUDGET", memory->memoryProperties.memoryHeaps[kCardType].size);
  budget->heapUsage[kCardType] = bytes_on_card();
}

void get_queues(VkPhysicalDevice device, uint32_t* count, VkQueueFamilyProperties* families) {
  NEXT(vkGetPhysicalDeviceQueueFamilyProperties)(device, count, families);
  if (families != nullptr && is_layered()) families[0].timestampValidBits = 0;
}

// The callers give room for all.
VkResult get_extensions(VkPhysicalDevice device, const char* layer, uint32_t* count,
                        VkExtensionProperties* extensions) {
  const VkResult result = NEXT(vkEnumerateDeviceExtensionProperties)(device, layer, count, extensions);
  if (layer != nullptr || !is_layered()) return result;
  if (extensions != nullptr) extensions[*count] = {"VK_KHR_portability_subset", 1};
  ++*count;
  return result;
}

void get_buffer_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  NEXT(vkGetBufferMemoryRequirements)(device, buffer, needs);
  if (is_discrete()) needs->memoryTypeBits = 0b11;
}

// The card's memory starts dirty, as a real one's may.
VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* asked, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
  const bool card = is_discrete() && asked->memoryTypeIndex == kCardType;
  if (card && (bytes_on_card() + asked->allocationSize > setting("PRETEND_MEMORY", VK_WHOLE_SIZE) ||
               asked->allocationSize > setting("PRETEND_LARGEST_BUFFER", VK_WHOLE_SIZE))) {
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  VkMemoryAllocateInfo info = *asked;
  info.memoryTypeIndex = 0;
  const VkResult result = NEXT(vkAllocateMemory)(device, &info, callbacks, memory);
  if (result != VK_SUCCESS || !card) return result;
  on_card[*memory] = info.allocationSize;
  void* bytes = nullptr;
  reinterpret_cast<PFN_vkMapMemory>(next_device_function(device, "vkMapMemory"))(device, *memory, 0, VK_WHOLE_SIZE, 0,
                                                                                 &bytes);
  std::fill_n(static_cast<uint8_t*>(bytes), std::min<VkDeviceSize>(info.allocationSize, 8 << 20), 0xFF);
  return result;
}

void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  on_card.erase(memory);
  NEXT(vkFreeMemory)(device, memory, callbacks);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  return is_lost() ? VK_ERROR_DEVICE_LOST : NEXT(vkQueueSubmit)(queue, count, submissions, fence);
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance);

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkDevice* device) {
  next_device_function =
      take_layer_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  const VkResult result = NEXT(vkCreateDevice)(physical, info, callbacks, device);
  if (result != VK_SUCCESS) return result;
  for (auto& [name, function] : next_functions) {
    if (const PFN_vkVoidFunction own = next_device_function(*device, name.c_str())) function = own;
  }
  return result;
}

#define REPLACE(name, function) {#name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(function))}
const std::map<std::string_view, PFN_vkVoidFunction> kReplacements = {
    REPLACE(vkCreateInstance, create_instance),
    REPLACE(vkCreateDevice, create_device),
    REPLACE(vkGetPhysicalDeviceProperties, get_properties),
    REPLACE(vkGetPhysicalDeviceProperties2, get_properties2),
    REPLACE(vkGetPhysicalDeviceFeatures2, get_features2),
    REPLACE(vkGetPhysicalDeviceMemoryProperties, get_memory),
    REPLACE(vkGetPhysicalDeviceMemoryProperties2, get_memory2),
    REPLACE(vkGetPhysicalDeviceQueueFamilyProperties, get_queues),
    REPLACE(vkEnumerateDeviceExtensionProperties, get_extensions),
    REPLACE(vkGetBufferMemoryRequirements, get_buffer_needs),
    REPLACE(vkAllocateMemory, allocate),
    REPLACE(vkFreeMemory, free_memory),
    REPLACE(vkQueueSubmit, submit),
};

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance) {
  next_instance_function =
      take_layer_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(next_instance_function(nullptr, "vkCreateInstance"))(
      info, callbacks, instance);
  if (result != VK_SUCCESS) return result;
  for (const auto& [name, function] : kReplacements) {
    const std::string text(name);
    next_functions[text] = next_instance_function(*instance, text.c_str());
  }
  return result;
}

}  // namespace

extern "C" PFN_vkVoidFunction pretend_device_function(VkDevice device, const char* name) {
  if (std::string_view(name) == "vkGetDeviceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(pretend_device_function);
  const PFN_vkVoidFunction next = next_device_function(device, name);
  return next != nullptr && kReplacements.contains(name) ? kReplacements.at(name) : next;
}

extern "C" PFN_vkVoidFunction pretend_instance_function(VkInstance instance, const char* name) {
  if (std::string_view(name) == "vkGetInstanceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(pretend_instance_function);
  if (kReplacements.contains(name)) return kReplacements.at(name);
  return next_instance_function == nullptr ? nullptr : next_instance_function(instance, name);
}
