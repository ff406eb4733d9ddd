// What the driver has compiled, kept on disk from one process to the next. It is only ever a saving: a file that is
// missing, damaged or cannot be written is no error.
#pragma once

#include "backends/vulkan/context.h"
#include "core/input_file.h"

namespace treadle::vulkan {

class PipelineCache {
 public:
  explicit PipelineCache(const Context& context);

  VkPipelineCache handle() const { return cache_.get(); }
  // Writes the file if the cache has grown.
  void save();

 private:
  const Context& context_;
  Path path_;
  size_t saved_bytes_ = 0;
  Owned<VkPipelineCache> cache_;
};

}  // namespace treadle::vulkan
