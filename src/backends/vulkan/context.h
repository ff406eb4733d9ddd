// An open device, and the ownership of its objects.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "backends/vulkan/physical_device.h"

namespace treadle::vulkan {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

// It outlives everything that is made from it.
class Context {
 public:
  Context(std::unique_ptr<Instance> instance, PhysicalDevice described, std::string name)
      : instance_(std::move(instance)),
        vk(*instance_),
        physical(std::move(described)),
        id(std::move(name)),
        device(create_device(vk, physical, id)) {}
  ~Context() { vk.vkDestroyDevice(device, nullptr); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  void check(VkResult result, std::string_view action) const { vulkan::check(result, id, action); }

  template <class Handle>
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  template <class Handle>
  Owned<Handle> own(Handle handle, Destroy<Handle> destroy) const {
    return {handle, [this, destroy](Handle owned) { destroy(device, owned, nullptr); }};
  }

  template <class Handle, class Info>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     Destroy<Handle> destroy, const std::type_identity_t<Info>& info, std::string_view action) const {
    Handle handle = nullptr;
    check(create(device, &info, nullptr, &handle), action);
    return own(handle, destroy);
  }

 private:
  std::unique_ptr<Instance> instance_;

 public:
  const Instance& vk;
  const PhysicalDevice physical;
  const std::string id;
  VkDevice device;
};

}  // namespace treadle::vulkan
