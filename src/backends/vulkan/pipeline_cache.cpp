#include "backends/vulkan/pipeline_cache.h"

#include <fmt/ranges.h>

#include "core/environment.h"
#include "core/output_file.h"

namespace treadle::vulkan {
namespace {

// A driver never forgets a pipeline, even of an older build, so a file beyond this starts again.
constexpr size_t kLargestCacheBytes = 256 << 20;

// The file is this line and then the driver's data. Some drivers crash on damaged data, so they never see it.
std::string checksum_line(std::string_view data) {
  return fmt::format("{:016x}\n", std::hash<std::string_view>{}(data));
}

std::string read_cached(const Path& path) {
  try {
    const MappedFile file(path);
    const size_t line = checksum_line("").size();
    if (file.text().size() < line || file.text().size() > kLargestCacheBytes) return "";
    const std::string_view data = file.text().substr(line);
    return std::string(file.text().starts_with(checksum_line(data)) ? data : "");
  } catch (const Error&) {
    return "";
  }
}

Path cache_path(const VkPhysicalDeviceProperties& device) {
  return user_cache_folder() / "treadle" / "vulkan" /
         fmt::format("{:04x}-{:04x}-{:02x}.pipelines", device.vendorID, device.deviceID,
                     fmt::join(device.pipelineCacheUUID, ""));
}

}  // namespace

PipelineCache::PipelineCache(const Context& context)
    : context_(context), path_(cache_path(context.physical.properties)) {
  const std::string data = read_cached(path_);
  saved_bytes_ = data.size();
  cache_ = context.make(context.vk.vkCreatePipelineCache, context.vk.vkDestroyPipelineCache,
                        {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                         .initialDataSize = data.size(),
                         .pInitialData = data.data()},
                        "make a pipeline cache");
}

void PipelineCache::save() {
  const auto fetch = [&](size_t& bytes, void* data) {
    return context_.vk.vkGetPipelineCacheData(context_.device, cache_.get(), &bytes, data) == VK_SUCCESS;
  };
  size_t bytes = 0;
  if (!fetch(bytes, nullptr) || bytes == saved_bytes_) return;
  saved_bytes_ = bytes;
  std::string data(bytes, 0);
  if (!fetch(bytes, data.data())) return;
  data.resize(bytes);
  try {
    make_folder(path_.parent_path());
    write_file(path_, checksum_line(data) + data);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next process compiles them again.
  }
}

}  // namespace treadle::vulkan
