// The functions of NVIDIA's driver. Nothing of CUDA's is linked, so the program starts where it is missing.
#pragma once

#include <cuda.h>

#include <string>

#include "core/shared_library.h"

namespace treadle::cuda {

// cuda.h renames many functions, as cuMemAlloc to cuMemAlloc_v2. Passing a name through this macro renames it too.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TREADLE_DRIVER_FUNCTION(member, name) decltype(&(name)) member = TREADLE_FUNCTION_OF(library, name)

struct Api {
  // Such as "CUDA_ERROR_LAUNCH_FAILED (unspecified launch failure)".
  std::string describe(CUresult result) const;

  SharedLibrary library;
  int version;  // 1000 times the major number, plus 10 times the minor.

  TREADLE_DRIVER_FUNCTION(error_name, cuGetErrorName);
  TREADLE_DRIVER_FUNCTION(error_string, cuGetErrorString);
  TREADLE_DRIVER_FUNCTION(initialize, cuInit);

  TREADLE_DRIVER_FUNCTION(device_count, cuDeviceGetCount);
  TREADLE_DRIVER_FUNCTION(device_at, cuDeviceGet);
  TREADLE_DRIVER_FUNCTION(device_name, cuDeviceGetName);
  TREADLE_DRIVER_FUNCTION(device_attribute, cuDeviceGetAttribute);
  TREADLE_DRIVER_FUNCTION(device_memory, cuDeviceTotalMem);
  TREADLE_DRIVER_FUNCTION(retain_context, cuDevicePrimaryCtxRetain);
  TREADLE_DRIVER_FUNCTION(release_context, cuDevicePrimaryCtxRelease);
  TREADLE_DRIVER_FUNCTION(set_context, cuCtxSetCurrent);

  TREADLE_DRIVER_FUNCTION(memory_info, cuMemGetInfo);
  TREADLE_DRIVER_FUNCTION(allocate, cuMemAlloc);
  TREADLE_DRIVER_FUNCTION(free, cuMemFree);
  TREADLE_DRIVER_FUNCTION(allocate_pinned, cuMemHostAlloc);
  TREADLE_DRIVER_FUNCTION(free_pinned, cuMemFreeHost);
  TREADLE_DRIVER_FUNCTION(fill, cuMemsetD8Async);
  TREADLE_DRIVER_FUNCTION(copy_to_device, cuMemcpyHtoDAsync);
  TREADLE_DRIVER_FUNCTION(copy_to_host, cuMemcpyDtoHAsync);

  TREADLE_DRIVER_FUNCTION(create_stream, cuStreamCreate);
  TREADLE_DRIVER_FUNCTION(destroy_stream, cuStreamDestroy);
  TREADLE_DRIVER_FUNCTION(wait_for_stream, cuStreamSynchronize);
  TREADLE_DRIVER_FUNCTION(order_after_event, cuStreamWaitEvent);
  TREADLE_DRIVER_FUNCTION(create_event, cuEventCreate);
  TREADLE_DRIVER_FUNCTION(destroy_event, cuEventDestroy);
  TREADLE_DRIVER_FUNCTION(record_event, cuEventRecord);
  TREADLE_DRIVER_FUNCTION(wait_for_event, cuEventSynchronize);
  TREADLE_DRIVER_FUNCTION(milliseconds_between, cuEventElapsedTime);

  TREADLE_DRIVER_FUNCTION(load_module, cuModuleLoadData);
  TREADLE_DRIVER_FUNCTION(unload_module, cuModuleUnload);
  TREADLE_DRIVER_FUNCTION(find_function, cuModuleGetFunction);
  TREADLE_DRIVER_FUNCTION(find_global, cuModuleGetGlobal);
  TREADLE_DRIVER_FUNCTION(set_function_attribute, cuFuncSetAttribute);
  TREADLE_DRIVER_FUNCTION(launch, cuLaunchKernelEx);

  TREADLE_DRIVER_FUNCTION(begin_capture, cuStreamBeginCapture);
  TREADLE_DRIVER_FUNCTION(end_capture, cuStreamEndCapture);
  TREADLE_DRIVER_FUNCTION(destroy_graph, cuGraphDestroy);
  TREADLE_DRIVER_FUNCTION(instantiate_graph, cuGraphInstantiateWithFlags);
  TREADLE_DRIVER_FUNCTION(destroy_executable_graph, cuGraphExecDestroy);
  TREADLE_DRIVER_FUNCTION(launch_graph, cuGraphLaunch);
};

#undef TREADLE_DRIVER_FUNCTION

// Loads and starts the driver when first called. It throws if that is missing or too old, or sees no GPU.
const Api& api();

// Such as "13.0".
std::string format_version(int version);

}  // namespace treadle::cuda
