#include "backends/cuda/compiled_kernels.h"

#include <algorithm>
#include <array>
#include <map>

#include "backends/cuda/images.h"
#include "core/error.h"

namespace treadle::cuda {
namespace {

using gpu::Signature;
using gpu::Slot;

// A kernel must ask for more shared memory than this.
constexpr int kPlainSharedBytes = 48 * 1024;

struct EntryPoint {
  CUfunction function;
  int threads;
  int shared_bytes;
};

class CompiledKernels final : public Launcher {
 public:
  explicit CompiledKernels(const Context& context) : context_(context) {}

  const Signature* find_kernel(std::string_view name) override {
    const auto found = std::ranges::find(signatures_, name, &Signature::name);
    return found == signatures_.end() ? nullptr : &*found;
  }

  Enqueue prepare(const gpu::Launch& launch) override {
    std::string symbol = fmt::format("treadle_{}", launch.kernel->name);
    for (const int32_t option : launch.options) symbol += fmt::format("_{}", option);
    if (!entry_points_.contains(symbol)) entry_points_.emplace(symbol, load_entry_point(launch.kernel->name, symbol));

    // The one parameter is ArgumentWords, which is never empty, and is padded to 8 bytes.
    std::vector<uint32_t> words = launch.words;
    words.resize(words.size() / 2 * 2 + 2);
    return [&context = context_, entry = entry_points_.at(symbol), groups = launch.groups, words = std::move(words),
            action = fmt::format("launch {}", launch.kernel->name)](CUstream stream) mutable {
      void* parameter = words.data();
      context.check(api().launch(entry.function, groups, 1, 1, entry.threads, 1, 1, entry.shared_bytes, stream,
                                 &parameter, nullptr),
                    action);
    };
  }

 private:
  EntryPoint load_entry_point(std::string_view kernel, const std::string& symbol) {
    const auto check = [&](CUresult result) { context_.check(result, fmt::format("load the kernel {}", kernel)); };
    Owned<CUmodule>& module = modules_[kernel];
    if (!module) {
      CUmodule loaded = nullptr;
      check(api().load_module(&loaded, image_of(kernel)));
      module = context_.own(loaded, api().unload_module);
    }
    CUfunction function = nullptr;
    check(api().find_function(&function, module.get(), symbol.c_str()));

    CUdeviceptr shape_address = 0;
    std::array<int, 2> shape{};
    check(api().find_global(&shape_address, nullptr, module.get(), (symbol + "_shape").c_str()));
    check(api().copy_to_host(shape.data(), shape_address, sizeof(shape), context_.stream()));
    context_.finish();
    const auto [threads, shared_bytes] = shape;
    if (shared_bytes > kPlainSharedBytes) {
      check(api().set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes));
    }
    return {function, threads, shared_bytes};
  }

  const Context& context_;
  const std::vector<Signature> signatures_ = {
#include "signatures.inc"
  };
  std::map<std::string_view, Owned<CUmodule>> modules_;
  std::map<std::string, EntryPoint> entry_points_;
};

}  // namespace

std::unique_ptr<Launcher> make_compiled_kernels(const Context& context) {
  return std::make_unique<CompiledKernels>(context);
}

}  // namespace treadle::cuda
