// The driver's functions for errors, devices and contexts.
#include <cstdio>
#include <map>

#include "cuda_harness/state.h"

using namespace treadle::harness;

namespace {

struct ErrorText {
  const char* name;
  const char* meaning;
};

CUresult describe_error(CUresult error, const char* ErrorText::* part, const char** text) {
#define ERROR_TEXT(name, meaning)                       \
  {                                                     \
    CUDA_ERROR_##name, { "CUDA_ERROR_" #name, meaning } \
  }
  static const std::map<CUresult, ErrorText> texts = {
      ERROR_TEXT(INVALID_VALUE, "invalid argument"),
      ERROR_TEXT(OUT_OF_MEMORY, "out of memory"),
      ERROR_TEXT(INVALID_CONTEXT, "invalid device context"),
      ERROR_TEXT(INVALID_HANDLE, "invalid resource handle"),
      ERROR_TEXT(NOT_FOUND, "named symbol not found"),
      ERROR_TEXT(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
      ERROR_TEXT(MISALIGNED_ADDRESS, "misaligned address"),
      ERROR_TEXT(LAUNCH_FAILED, "unspecified launch failure"),
      ERROR_TEXT(STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
      ERROR_TEXT(UNKNOWN, "unknown error")};
#undef ERROR_TEXT
  const auto found = texts.find(error);
  *text = found == texts.end() ? nullptr : found->second.*part;
  return *text == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

// Empty until cuInit.
std::vector<CUctx_st> primary_contexts;

CUresult on_device(const char* function, CUdevice device, const std::function<void()>& body) {
  return call(function, Needs::kNothing, [&] {
    if (primary_contexts.empty()) return CUDA_ERROR_NOT_INITIALIZED;
    if (device < 0 || device >= settings().devices) return CUDA_ERROR_INVALID_DEVICE;
    body();
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuGetErrorName(CUresult error, const char** text) { return describe_error(error, &ErrorText::name, text); }

CUresult cuGetErrorString(CUresult error, const char** text) {
  return describe_error(error, &ErrorText::meaning, text);
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, Needs::kNothing, [&] {
    *version = settings().version;
    return CUDA_SUCCESS;
  });
}

CUresult cuInit(unsigned /*flags*/) {
  return call(__func__, Needs::kNothing, [] {
    primary_contexts.resize(settings().devices);
    return primary_contexts.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetCount(int* count) {
  return on_device(__func__, 0, [&] { *count = settings().devices; });
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  return on_device(__func__, index, [&] { *device = index; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return on_device(__func__, device, [&] { std::snprintf(name, length, "Emulation of a GPU, for tests"); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return on_device(__func__, device, [&] { *bytes = settings().memory_bytes; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, settings().capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, settings().capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, settings().cores},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0}};
  if (!values.contains(attribute)) return refuse(CUDA_ERROR_INVALID_VALUE, "that attribute is not emulated");
  return on_device(__func__, device, [&] { *value = values.at(attribute); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return on_device(__func__, device, [&] {
    *context = &primary_contexts[device];
    if ((*context)->references == 0) **context = {.device = device};
    ++(*context)->references;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return on_device(__func__, device, [&] { --primary_contexts[device].references; });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current_context = context;
  return CUDA_SUCCESS;
}
