// The kernels as SPIR-V, compiled when the program is built.
#pragma once

#include <map>

#include "backends/gpu/driver.h"

namespace treadle::vulkan {

struct Shader {
  gpu::Signature signature;
  std::span<const uint32_t> code;
};

const std::vector<Shader>& built_shaders();

// The values of specialisation constants, by their ids.
using Specialisation = std::map<uint32_t, uint32_t>;

// dialect.glsl's own constants.
struct SubgroupShape {
  uint32_t lanes = 32;
  uint32_t matrix_m = 16;
  uint32_t matrix_n = 16;
  uint32_t matrix_k = 16;
};

// `words` are a launch's, of which the folded ones count. They may be left out.
Specialisation specialise(const gpu::Signature& kernel, SubgroupShape shape, std::span<const int32_t> options,
                          std::span<const uint32_t> words = {});

// The most that the shared arrays of any variant take. Vulkan has no query for it, and a pipeline that passes the
// device's limit is undefined.
int64_t shared_bytes(const Shader& shader, SubgroupShape shape);

}  // namespace treadle::vulkan
