// The driver's functions for modules and launches. A module's machine code is ignored: a symbol names the host's copy.
#include <array>
#include <climits>
#include <cstring>
#include <list>
#include <string_view>

#include "cuda_harness/address_space.h"
#include "cuda_harness/state.h"

using namespace treadle::harness;

// NOLINTBEGIN(readability-identifier-naming): cuda.h names these.
struct CUfunc_st {
  const Kernel* kernel;
  CUcontext context;
  int allowed_shared_bytes = 48 * 1024;
};

struct CUmod_st {
  std::list<CUfunc_st> functions;
  std::vector<Bounds> globals;
};
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr uint32_t kFatbinMagic = 0xBA55ED50;
constexpr int kMostParameterBytes = 4096;

bool is_named_by(const Kernel& kernel, const std::string& part) {
  return !part.empty() && std::string_view(kernel.symbol).contains(part);
}

CUresult execute(const Kernel& kernel, int groups, int threads, int shared_bytes, const uint32_t* words) {
  if (is_named_by(kernel, settings().faulting_kernel)) return CUDA_ERROR_LAUNCH_FAILED;
  if (is_named_by(kernel, settings().skipped_kernel)) return CUDA_SUCCESS;
  switch (run_kernel(kernel, groups, threads, shared_bytes, words)) {
    case Fault::kNone:
      return CUDA_SUCCESS;
    case Fault::kOutOfBounds:
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Fault::kMisaligned:
      return CUDA_ERROR_MISALIGNED_ADDRESS;
    default:
      return CUDA_ERROR_LAUNCH_FAILED;
  }
}

// Null if there is nothing wrong.
const char* flaw_of_launch(const CUfunc_st& function, unsigned groups, unsigned threads, int shared_bytes) {
  const Kernel& kernel = *function.kernel;
  if (function.context != current_context) return "was loaded for another device";
  if (groups == 0 || groups > INT_MAX) return "has no groups, or too many";
  if (threads > kMostThreads || threads % kWarpLanes != 0) return "has too many threads, or part of a warp";
  if (static_cast<int>(threads) != kernel.threads) return "was compiled for another number of threads";
  if (shared_bytes > function.allowed_shared_bytes) return "takes more shared memory than its attribute allows";
  if (shared_bytes < kernel.shared_bytes) return "is given too little shared memory";
  if (4 * kernel.words > kMostParameterBytes) return "has too many arguments";
  return nullptr;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call(__func__, Needs::kNoCapture, [&] {
    if (image == nullptr || *static_cast<const uint32_t*>(image) != kFatbinMagic) return CUDA_ERROR_INVALID_IMAGE;
    *module = new CUmod_st;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, Needs::kNoCapture, [&] {
    for (const Bounds global : module->globals) release(global);
    delete module;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, Needs::kNoCapture, [&] {
    const Kernel* kernel = Kernel::find(name);
    if (kernel == nullptr) return refuse(CUDA_ERROR_NOT_FOUND, std::string("it was built without ") + name);
    *function = &module->functions.emplace_back(CUfunc_st{kernel, current_context});
    return CUDA_SUCCESS;
  });
}

// The only globals are the kernels' shapes.
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return call(__func__, Needs::kNoCapture, [&] {
    const std::string symbol = name;
    const Kernel* kernel = Kernel::find(symbol.substr(0, symbol.rfind("_shape")).c_str());
    if (kernel == nullptr || !symbol.ends_with("_shape")) return CUDA_ERROR_NOT_FOUND;
    const std::array shape{kernel->threads, kernel->shared_bytes, 0};  // Launches never overlap here.
    *address = allocate(sizeof(shape));
    if (*address == 0) return CUDA_ERROR_OUT_OF_MEMORY;
    module->globals.push_back({*address, sizeof(shape)});
    std::memcpy(pointer_to<void>(*address), shape.data(), sizeof(shape));
    if (bytes != nullptr) *bytes = sizeof(shape);
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call(__func__, Needs::kContext, [&] {
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > kMostSharedBytes) {
      return refuse(CUDA_ERROR_INVALID_VALUE,
                    std::string(function->kernel->symbol) + " asks for too much shared memory");
    }
    function->allowed_shared_bytes = value;
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes, CUstream stream,
                        void** parameters, void** /*extra*/) {
  return call(__func__, Needs::kContext, [&] {
    const Kernel* kernel = function->kernel;
    const bool flat = groups_y == 1 && groups_z == 1 && threads_y == 1 && threads_z == 1;
    if (const char* flaw = flat ? flaw_of_launch(*function, groups, threads, shared_bytes) : "has several dimensions") {
      return refuse(CUDA_ERROR_INVALID_VALUE, std::string(kernel->symbol) + " " + flaw);
    }
    const auto* first = static_cast<const uint32_t*>(parameters[0]);
    return submit(stream, [=, words = std::vector(first, first + kernel->words)] {
      return execute(*kernel, groups, threads, shared_bytes, words.data());
    });
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** extra) {
  if (config->numAttrs != 0) return refuse(CUDA_ERROR_NOT_SUPPORTED, "a launch has attributes");
  return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                        config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, parameters,
                        extra);
}
