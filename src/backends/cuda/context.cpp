#include "backends/cuda/context.h"

#include <utility>

#include "core/error.h"

namespace treadle::cuda {
namespace {

std::string_view advice_for(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "; nvidia-smi shows what else uses its memory";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
      return "; update the driver, or build with this GPU in TREADLE_CUDA_ARCHITECTURES";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_LAUNCH_FAILED:
      return "; the fault is Treadle's or the GPU's, and `treadle selftest` may find it";
    default:
      return "";
  }
}

}  // namespace

Context::Context(CUdevice device, std::string id) : id_(std::move(id)) {
  CUcontext context = nullptr;
  check(api().retain_context(&context, device), "open");
  context_ = {context, [device](CUcontext) { api().release_context(device); }};
  make_current();
  stream_ = create_stream();
}

void Context::make_current() const { check(api().set_context(context_.get()), "become the current device"); }

void Context::check(CUresult result, std::string_view action) const {
  if (result != CUDA_SUCCESS) fail("{} failed to {}: {}{}", id_, action, api().describe(result), advice_for(result));
}

void Context::finish() const {
  make_current();
  check(api().wait_for_stream(stream()), "finish its work");
}

void Context::finish_quietly() const {
  api().set_context(context_.get());
  api().wait_for_stream(stream());
}

Owned<CUstream> Context::create_stream() const {
  CUstream created = nullptr;
  check(api().create_stream(&created, CU_STREAM_NON_BLOCKING), "create a stream");
  return own(created, api().destroy_stream);
}

Owned<CUevent> Context::create_event(CUevent_flags flags) const {
  CUevent created = nullptr;
  check(api().create_event(&created, flags), "create an event");
  return own(created, api().destroy_event);
}

}  // namespace treadle::cuda
