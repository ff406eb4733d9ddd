#include "backends/vulkan/pipelines.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/machine.h"

namespace treadle::vulkan {
namespace {

Owned<VkPipelineLayout> make_layout(const Context& context) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Dispatch)};
  return context.make(context.vk.vkCreatePipelineLayout, context.vk.vkDestroyPipelineLayout,
                      {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                       .pushConstantRangeCount = 1,
                       .pPushConstantRanges = &range},
                      "make a pipeline layout");
}

const Shader* runnable_shader(const PhysicalDevice& device, std::string_view name) {
  const auto found = std::ranges::find(built_shaders(), name, [](const Shader& each) { return each.signature.name; });
  const bool runs = found != built_shaders().end() &&
                    std::ranges::all_of(found->signature.needs, [&](auto need) { return device.meets(need); }) &&
                    shared_bytes(*found, device.shape) <= device.most_shared_bytes;
  return runs ? &*found : nullptr;
}

}  // namespace

Pipelines::Pipelines(const Context& context) : context_(context), cache_(context), layout_(make_layout(context)) {}

const gpu::Signature* Pipelines::find_kernel(std::string_view name) {
  auto found = shaders_.find(name);
  if (found == shaders_.end()) found = shaders_.emplace(name, runnable_shader(context_.physical, name)).first;
  return found->second == nullptr ? nullptr : &found->second->signature;
}

Owned<VkPipeline> Pipelines::compile(const Variant& variant) const {
  const auto& [shader, constants] = variant;
  const Instance& vk = context_.vk;
  const PhysicalDevice& device = context_.physical;
  const std::string action = fmt::format("compile the kernel {}", shader->signature.name);
  const Owned<VkShaderModule> module = context_.make(vk.vkCreateShaderModule, vk.vkDestroyShaderModule,
                                                     {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                                      .codeSize = shader->code.size_bytes(),
                                                      .pCode = shader->code.data()},
                                                     action);

  std::vector<VkSpecializationMapEntry> entries;
  std::vector<uint32_t> values;
  for (const auto& [id, value] : constants) {
    entries.push_back({id, static_cast<uint32_t>(values.size() * sizeof(value)), sizeof(value)});
    values.push_back(value);
  }
  const VkSpecializationInfo specialisation{static_cast<uint32_t>(entries.size()), entries.data(),
                                            std::span(values).size_bytes(), values.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo lanes{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = device.shape.lanes};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .pNext = device.chosen_lanes ? &lanes : nullptr,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = "main",
                                             .pSpecializationInfo = &specialisation},
                                   .layout = layout_.get()};
  if (device.full_subgroups) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  VkPipeline pipeline = nullptr;
  context_.check(vk.vkCreateComputePipelines(context_.device, cache_.handle(), 1, &info, nullptr, &pipeline), action);
  return context_.own(pipeline, vk.vkDestroyPipeline);
}

std::vector<VkPipeline> Pipelines::prepare(std::span<const gpu::Launch> launches) {
  using Entry = decltype(pipelines_)::value_type;
  std::vector<Entry*> entries;
  std::vector<Entry*> missing;
  for (const gpu::Launch& launch : launches) {
    const Variant variant{shaders_.find(launch.kernel->name)->second,
                          specialise(*launch.kernel, context_.physical.shape, launch.options, launch.words)};
    Entry* entry = entries.emplace_back(&*pipelines_.try_emplace(variant).first);
    if (!entry->second && !std::ranges::contains(missing, entry)) missing.push_back(entry);
  }

  // A driver takes up to a second over a pipeline, and a model has dozens.
  std::atomic<size_t> next = 0;
  const auto compile_missing = [&] {
    for (size_t i = next++; i < missing.size(); i = next++) missing[i]->second = compile(missing[i]->first);
  };
  std::vector<std::future<void>> others;
  for (int64_t i = 1; i < std::ssize(missing) && i < usable_cores(); ++i) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, compile_missing));
  }
  compile_missing();
  for (std::future<void>& other : others) other.get();
  if (!missing.empty()) cache_.save();

  std::vector<VkPipeline> pipelines(entries.size());
  std::ranges::transform(entries, pipelines.begin(), [](const Entry* entry) { return entry->second.get(); });
  return pipelines;
}

}  // namespace treadle::vulkan
