#include "backends/vulkan/instance.h"

#include "core/environment.h"
#include "core/error.h"
#include "core/shared_library.h"

namespace treadle::vulkan {
namespace {

#ifdef __APPLE__
constexpr std::string_view kHowToInstall = "install MoltenVK, as with `brew install molten-vk`";

// MoltenVK works without a loader too. macOS searches none of the folders that the SDK, Homebrew and MacPorts use.
std::vector<std::string> loader_files() {
  std::vector<std::string> files;
  const std::string sdk = text_variable({"VULKAN_SDK"}, "/usr/local") + "/lib/";
  for (const char* file : {"libvulkan.1.dylib", "libMoltenVK.dylib"}) {
    for (const char* folder : {"", sdk.c_str(), "/opt/homebrew/lib/", "/usr/local/lib/", "/opt/local/lib/"}) {
      files.push_back(std::string(folder) + file);
    }
  }
  return files;
}
#else
constexpr std::string_view kHowToInstall = "install your GPU's, such as mesa-vulkan-drivers";

std::vector<std::string> loader_files() { return {"libvulkan.so.1"}; }
#endif

[[noreturn]] void fail_for_lack_of_driver() { fail("Vulkan found no driver with a device; {}", kHowToInstall); }

}  // namespace

Instance::Instance() {
  const SharedLibrary loader(loader_files(), "Vulkan");
  const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(loader.address_of("vkGetInstanceProcAddr"));
#define TREADLE_FIND(name) reinterpret_cast<PFN_##name>(find(handle_, #name))

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "treadle", .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  // Without this the loader hides drivers that are layered on another API, as MoltenVK is.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  const auto list = TREADLE_FIND(vkEnumerateInstanceExtensionProperties);
  if (extension_names([&](auto... out) { list(nullptr, out...); }).contains(portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  const VkResult result = TREADLE_FIND(vkCreateInstance)(&info, nullptr, &handle_);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) fail_for_lack_of_driver();
  check(result, "Vulkan", "start");

#define TREADLE_LOAD(name) name = TREADLE_FIND(name);
  TREADLE_VULKAN_FUNCTIONS(TREADLE_LOAD)
#undef TREADLE_LOAD
#undef TREADLE_FIND
}

Instance::~Instance() { vkDestroyInstance(handle_, nullptr); }

std::vector<VkPhysicalDevice> Instance::physical_devices() const {
  auto devices = enumerate<VkPhysicalDevice>([&](auto... out) { vkEnumeratePhysicalDevices(handle_, out...); });
  if (devices.empty()) fail_for_lack_of_driver();
  require(vkGetBufferDeviceAddress != nullptr, "the Vulkan loader is older than version 1.2; update it");
  return devices;
}

void check(VkResult result, std::string_view device, std::string_view action) {
  require(result != VK_ERROR_DEVICE_LOST,
          "{} was lost: its driver reset it, or it was removed. A training run keeps its last checkpoint", device);
  require(result != VK_ERROR_OUT_OF_DEVICE_MEMORY, "{} has too little memory to {}", device, action);
  require(result != VK_ERROR_OUT_OF_HOST_MEMORY, "the host has too little memory for {} to {}", device, action);
  require(result >= VK_SUCCESS, "{} could not {}: Vulkan's error {}", device, action, static_cast<int>(result));
}

}  // namespace treadle::vulkan
