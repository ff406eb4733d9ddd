#include "backends/vulkan/physical_device.h"

#include <algorithm>
#include <array>

#include "core/environment.h"

namespace treadle::vulkan {
namespace {

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";  // Its header is not a stable one.

// The structures of features, chained for those of `extensions`.
struct Features {
  explicit Features(const std::set<std::string>& extensions) {
    chain(core, v11);
    chain(core, v12);
    if (extensions.contains(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) chain(core, sizes);
    if (extensions.contains(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) chain(core, matrices);
    if (extensions.contains(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) chain(core, dot);
  }
  Features(const Features&) = delete;

  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures sizes{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
};

// Likewise. Those of other extensions stay zero.
struct Properties {
  explicit Properties(const std::set<std::string>& extensions) {
    chain(core, v11);
    chain(core, v12);
    if (extensions.contains(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) chain(core, sizes);
    if (extensions.contains(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) chain(core, dot);
    if (extensions.contains(VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) chain(core, buffers);
    if (extensions.contains(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(core, nvidia);
    if (extensions.contains(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(core, amd);
  }
  Properties(const Properties&) = delete;

  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it.
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceMaintenance4Properties buffers{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
};

gpu::Adapter::Kind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return gpu::Adapter::kSoftware;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? gpu::Adapter::kDiscrete : gpu::Adapter::kIntegrated;
}

// A queue without graphics, where there is one, shares the GPU with the display instead of holding it up.
bool choose_queue(const Instance& vk, PhysicalDevice& device) {
  const auto families = enumerate<VkQueueFamilyProperties>(
      [&](auto... out) { vk.vkGetPhysicalDeviceQueueFamilyProperties(device.handle, out...); });
  for (const VkQueueFlags unwanted : {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{0}}) {
    for (uint32_t i = 0; i < families.size(); ++i) {
      if ((families[i].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) != VK_QUEUE_COMPUTE_BIT) continue;
      device.queue_family = i;
      device.timestamp_bits = families[i].timestampValidBits;
      return true;
    }
  }
  return false;
}

void choose_lanes(PhysicalDevice& device, const Features& features, const Properties& properties) {
  const auto& sizes = properties.sizes;
  device.full_subgroups = features.sizes.computeFullSubgroups;
  device.chosen_lanes = features.sizes.subgroupSizeControl && sizes.minSubgroupSize < sizes.maxSubgroupSize &&
                        (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  device.shape.lanes =
      device.chosen_lanes ? std::clamp(32U, sizes.minSubgroupSize, sizes.maxSubgroupSize) : properties.v11.subgroupSize;
}

// Float16 operands with float32 sums. 16 x 16 x 16 is best, and otherwise the driver lists its best first.
bool choose_matrices(const Instance& vk, PhysicalDevice& device) {
  auto shapes = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](auto... out) { vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(device.handle, out...); },
      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, .scope = VK_SCOPE_SUBGROUP_KHR});
  std::erase_if(shapes, [](const auto& shape) {
    return shape.AType != VK_COMPONENT_TYPE_FLOAT16_KHR || shape.BType != VK_COMPONENT_TYPE_FLOAT16_KHR ||
           shape.CType != VK_COMPONENT_TYPE_FLOAT32_KHR || shape.ResultType != VK_COMPONENT_TYPE_FLOAT32_KHR ||
           shape.scope != VK_SCOPE_SUBGROUP_KHR || shape.saturatingAccumulation ||
           std::ranges::any_of(std::array{shape.MSize, shape.NSize, shape.KSize},
                               [](uint32_t size) { return size != 8 && size != 16; });
  });
  if (shapes.empty()) return false;
  const auto square = std::ranges::find_if(
      shapes, [](const auto& shape) { return shape.MSize == 16 && shape.NSize == 16 && shape.KSize == 16; });
  const auto& best = square == shapes.end() ? shapes.front() : *square;
  device.shape = {device.shape.lanes, best.MSize, best.NSize, best.KSize};
  return true;
}

std::string first_lack(const PhysicalDevice& device, const Features& features, const Properties& properties) {
  const VkPhysicalDeviceLimits& limits = device.properties.limits;
  constexpr VkSubgroupFeatureFlags kOperations = VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if (!features.v12.bufferDeviceAddress) return "bufferDeviceAddress";
  if (!features.v12.timelineSemaphore) return "timelineSemaphore";
  if (!properties.v12.shaderSignedZeroInfNanPreserveFloat32) return "shaderSignedZeroInfNanPreserveFloat32";
  if ((properties.v11.subgroupSupportedOperations & kOperations) != kOperations) {
    return "subgroup arithmetic and shuffles";
  }
  if (device.shape.lanes < 4 || device.shape.lanes > 64) return "subgroups of 4 to 64 threads";
  if (limits.maxComputeSharedMemorySize < kPortableSharedBytes) return "32 KiB of shared memory";
  if (std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) < kPortableThreads) {
    return "workgroups of 256 threads";
  }
  return "";
}

// Vulkan does not count cores, so but for two makers this is a guess.
int64_t count_cores(const PhysicalDevice& device, const Properties& properties) {
  const int64_t counted = std::max(properties.nvidia.shaderSMCount, properties.amd.activeComputeUnitCount);
  if (counted > 0) return counted;
  if (device.kind == gpu::Adapter::kSoftware) return 8;
  return 32;
}

PhysicalDevice describe(const Instance& vk, VkPhysicalDevice handle) {
  PhysicalDevice device{handle};
  vk.vkGetPhysicalDeviceProperties(handle, &device.properties);
  vk.vkGetPhysicalDeviceMemoryProperties(handle, &device.memory);
  device.kind = kind_of(device.properties.deviceType);
  if (device.properties.apiVersion < VK_API_VERSION_1_2) device.lacks = "Vulkan 1.2";
  if (!choose_queue(vk, device)) device.lacks = "a compute queue";
  if (!device.lacks.empty()) return device;

  device.extensions =
      extension_names([&](auto... out) { vk.vkEnumerateDeviceExtensionProperties(handle, nullptr, out...); });
  Features features(device.extensions);
  Properties properties(device.extensions);
  vk.vkGetPhysicalDeviceFeatures2(handle, &features.core);
  vk.vkGetPhysicalDeviceProperties2(handle, &properties.core);
  choose_lanes(device, features, properties);
  device.lacks = first_lack(device, features, properties);
  device.driver = fmt::format("{} {}", properties.v12.driverName, properties.v12.driverInfo);
  device.cores = count_cores(device, properties);

  // A shader's offset from a pointer has 32 bits in some drivers.
  VkDeviceSize largest = std::min<VkDeviceSize>(properties.v11.maxMemoryAllocationSize, UINT32_MAX);
  if (properties.buffers.maxBufferSize > 0) largest = std::min(largest, properties.buffers.maxBufferSize);
  device.largest_buffer = static_cast<int64_t>(largest);

  device.most_shared_bytes = kPortableSharedBytes;
  if (flag_variable({"TREADLE_VULKAN_BASELINE"})) return device;
  device.most_shared_bytes = device.properties.limits.maxComputeSharedMemorySize;
  device.matrices = features.matrices.cooperativeMatrix && features.v12.shaderFloat16 &&
                    features.v12.vulkanMemoryModel && features.v11.storageBuffer16BitAccess && device.full_subgroups &&
                    choose_matrices(vk, device);
  // A GPU that emulates these is faster with floats. A software driver emulates everything.
  device.integer_dot =
      features.dot.shaderIntegerDotProduct &&
      (properties.dot.integerDotProduct4x8BitPackedSignedAccelerated || device.kind == gpu::Adapter::kSoftware);
  return device;
}

}  // namespace

int64_t PhysicalDevice::memory_bytes() const {
  VkDeviceSize most = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) most = std::max(most, heap.size);
  }
  return static_cast<int64_t>(most);
}

std::vector<PhysicalDevice> describe_devices(const Instance& vk) {
  std::vector<PhysicalDevice> devices;
  for (VkPhysicalDevice handle : vk.physical_devices()) devices.push_back(describe(vk, handle));
  std::ranges::stable_sort(devices, std::greater{},
                           [](const PhysicalDevice& device) { return std::pair(device.lacks.empty(), device.kind); });
  return devices;
}

VkDevice create_device(const Instance& vk, const PhysicalDevice& device, std::string_view id) {
  std::vector<const char*> extensions;
  for (const char* name :
       {kPortabilitySubset, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME}) {
    if (device.extensions.contains(name)) extensions.push_back(name);
  }
  if (device.matrices) extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  if (device.integer_dot) extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);

  Features features({extensions.begin(), extensions.end()});
  features.v12.bufferDeviceAddress = VK_TRUE;
  features.v12.timelineSemaphore = VK_TRUE;
  features.sizes.computeFullSubgroups = device.full_subgroups;
  features.sizes.subgroupSizeControl = device.chosen_lanes;
  features.matrices.cooperativeMatrix = device.matrices;
  features.v11.storageBuffer16BitAccess = device.matrices;
  features.v12.shaderFloat16 = device.matrices;
  features.v12.vulkanMemoryModel = device.matrices;
  features.dot.shaderIntegerDotProduct = device.integer_dot;

  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = device.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice handle = nullptr;
  check(vk.vkCreateDevice(device.handle, &info, nullptr, &handle), id, "start");
  return handle;
}

}  // namespace treadle::vulkan
