// The kernels that nvcc compiled into the program. Each is a module, loaded when it is first launched.
#pragma once

#include <map>

#include "backends/cuda/launcher.h"
#include "backends/cuda/link.h"

namespace treadle::cuda {

class CompiledKernels final : public Launcher {
 public:
  explicit CompiledKernels(const Context& context);

  const gpu::Signature* find_kernel(std::string_view name) override;
  Enqueue prepare(const gpu::Launch& launch) override { return prepare(launch, {}); }
  Enqueue prepare(const gpu::Launch& launch, Link link);
  // Whether it is one of these, and its code on this GPU heeds a Link.
  bool can_chain(const gpu::Launch& launch);

 private:
  struct EntryPoint {
    CUfunction function;
    unsigned threads;
    unsigned shared_bytes;
    bool can_chain;
  };

  const EntryPoint& entry_point_of(const gpu::Launch& launch);
  EntryPoint load_entry_point(std::string_view kernel, const std::string& symbol);

  const Context& context_;
  std::vector<gpu::Signature> signatures_;
  std::map<std::string_view, Owned<CUmodule>> modules_;
  std::map<std::string, EntryPoint> entry_points_;
};

}  // namespace treadle::cuda
