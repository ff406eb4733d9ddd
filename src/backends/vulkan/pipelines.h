// The kernels that a device can run, compiled for it when they are first launched.
#pragma once

#include <array>

#include "backends/vulkan/pipeline_cache.h"

namespace treadle::vulkan {

// The push constants, as dialect.glsl declares them. Every device has room for 128 bytes.
struct Dispatch {
  gpu::Address words;
  int32_t first_group;
  std::array<uint32_t, 29> pushed;
};
static_assert(sizeof(Dispatch) == 128);

class Pipelines {
 public:
  explicit Pipelines(const Context& context);

  const gpu::Signature* find_kernel(std::string_view name);
  // One for each launch. They live as long as this does.
  std::vector<VkPipeline> prepare(std::span<const gpu::Launch> launches);
  VkPipelineLayout layout() const { return layout_.get(); }

 private:
  using Variant = std::pair<const Shader*, Specialisation>;

  Owned<VkPipeline> compile(const Variant& variant) const;

  const Context& context_;
  PipelineCache cache_;
  Owned<VkPipelineLayout> layout_;
  std::map<std::string, const Shader*, std::less<>> shaders_;  // Those asked for; null if the device cannot run it.
  std::map<Variant, Owned<VkPipeline>> pipelines_;
};

}  // namespace treadle::vulkan
