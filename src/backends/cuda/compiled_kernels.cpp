#include "backends/cuda/compiled_kernels.h"

#include <algorithm>
#include <array>

#include "backends/cuda/images.h"
#include "core/error.h"

namespace treadle::cuda {
namespace {

using gpu::Signature;
using gpu::Slot;

// A kernel must ask for more shared memory than this.
constexpr unsigned kPlainSharedBytes = 48 * 1024;

std::vector<Signature> all_signatures() {
  return {
#include "signatures.inc"
  };
}

}  // namespace

CompiledKernels::CompiledKernels(const Context& context) : context_(context), signatures_(all_signatures()) {}

const Signature* CompiledKernels::find_kernel(std::string_view name) {
  const auto found = std::ranges::find(signatures_, name, &Signature::name);
  return found == signatures_.end() ? nullptr : &*found;
}

Enqueue CompiledKernels::prepare(const gpu::Launch& launch, Link link) {
  // The first parameter is ArgumentWords, which is never empty, and is padded to 8 bytes.
  std::vector<uint32_t> words = launch.words;
  words.resize(words.size() / 2 * 2 + 2);
  return [&context = context_, entry = entry_point_of(launch), groups = static_cast<unsigned>(launch.groups),
          words = std::move(words), link,
          action = fmt::format("launch {}", launch.kernel->name)](CUstream stream) mutable {
    CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                            .value = {.programmaticStreamSerializationAllowed = 1}};
    const CUlaunchConfig config{
        groups, 1, 1, entry.threads, 1, 1, entry.shared_bytes, stream, &early, link.follows ? 1U : 0U};
    std::array<void*, 2> parameters = {words.data(), &link};
    context.check(api().launch(&config, entry.function, parameters.data(), nullptr), action);
  };
}

bool CompiledKernels::can_chain(const gpu::Launch& launch) {
  return find_kernel(launch.kernel->name) != nullptr && entry_point_of(launch).can_chain;
}

const CompiledKernels::EntryPoint& CompiledKernels::entry_point_of(const gpu::Launch& launch) {
  std::string symbol = fmt::format("treadle_{}", launch.kernel->name);
  for (const int32_t option : launch.options) symbol += fmt::format("_{}", option);
  if (!entry_points_.contains(symbol)) entry_points_.emplace(symbol, load_entry_point(launch.kernel->name, symbol));
  return entry_points_.at(symbol);
}

CompiledKernels::EntryPoint CompiledKernels::load_entry_point(std::string_view kernel, const std::string& symbol) {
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
  std::array<unsigned, 3> shape{};
  check(api().find_global(&shape_address, nullptr, module.get(), (symbol + "_shape").c_str()));
  check(api().copy_to_host(shape.data(), shape_address, sizeof(shape), context_.stream()));
  context_.finish();
  const auto [threads, shared_bytes, chains] = shape;
  if (shared_bytes > kPlainSharedBytes) {
    check(api().set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                       static_cast<int>(shared_bytes)));
  }
  return {function, threads, shared_bytes, chains != 0};
}

}  // namespace treadle::cuda
