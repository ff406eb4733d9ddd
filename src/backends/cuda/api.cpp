#include "backends/cuda/api.h"

#include "core/error.h"

namespace treadle::cuda {
namespace {

SharedLibrary open_library() {
  try {
    return {"cuda", 1, "CUDA"};
  } catch (const Error& error) {
    fail("NVIDIA's driver is not installed ({})", error.what());
  }
}

Api start_driver() {
  const SharedLibrary library = open_library();
  // An old driver lacks some functions, so its version comes first. Any of the toolkit's major version runs its code.
  int version = 0;
  require(TREADLE_FUNCTION_OF(library, cuDriverGetVersion)(&version) == CUDA_SUCCESS,
          "libcuda.so.1 is the toolkit's stub or a broken driver; install NVIDIA's driver");
  require(version / 1000 >= CUDA_VERSION / 1000,
          "NVIDIA's driver supports CUDA {}, and this program was built with CUDA {}; update the driver, or build with "
          "an older toolkit",
          format_version(version), format_version(CUDA_VERSION));

  Api loaded{library, version};
  const CUresult started = loaded.initialize(0);
  require(started != CUDA_ERROR_NO_DEVICE, "NVIDIA's driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  require(started == CUDA_SUCCESS, "NVIDIA's driver did not start: {}", loaded.describe(started));
  return loaded;
}

}  // namespace

std::string Api::describe(CUresult result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (error_name(result, &name) != CUDA_SUCCESS || error_string(result, &meaning) != CUDA_SUCCESS) {
    return fmt::format("error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", name, meaning);
}

const Api& api() {
  static const Api loaded = start_driver();
  return loaded;
}

std::string format_version(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace treadle::cuda
