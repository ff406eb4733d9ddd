// The driver's functions for memory and copies.
#include <cstdlib>
#include <cstring>
#include <map>

#include "cuda_harness/address_space.h"
#include "cuda_harness/state.h"

using namespace treadle::harness;

namespace {

// The sizes, by their first byte.
std::map<const char*, size_t, std::greater<>> pinned_blocks;

bool is_pinned(const void* memory) {
  const auto block = pinned_blocks.lower_bound(static_cast<const char*>(memory));
  return block != pinned_blocks.end() && memory < block->first + block->second;
}

CUresult submit_access(CUstream stream, CUdeviceptr address, size_t bytes, std::function<void(void*)> access) {
  const Bounds allocation = allocation_around(address);
  if (address < allocation.first || address + bytes > allocation.first + allocation.bytes) {
    return refuse(CUDA_ERROR_INVALID_VALUE, "a copy or fill is not within one allocation of the current device");
  }
  return submit(stream, [address, access = std::move(access)] {
    access(pointer_to<void>(address));
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, Needs::kContext, [&] {
    *total = settings().memory_bytes;
    *free = *total - current_context->allocated_bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return call(__func__, Needs::kNoCapture, [&] {
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    const size_t free = settings().memory_bytes - current_context->allocated_bytes;
    *address = bytes > free ? 0 : allocate(bytes);
    if (*address == 0) return CUDA_ERROR_OUT_OF_MEMORY;
    current_context->allocated_bytes += static_cast<int64_t>(bytes);
    return CUDA_SUCCESS;
  });
}

// It does not wait for queued work, which a real driver need not do either.
CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, Needs::kNoCapture, [&] {
    const Bounds allocation = allocation_around(address);
    if (allocation.bytes == 0 || allocation.first != address) {
      return refuse(CUDA_ERROR_INVALID_VALUE, "what is freed is not an allocation of the current device");
    }
    release(allocation);
    current_context->allocated_bytes -= static_cast<int64_t>(allocation.bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return call(__func__, Needs::kNoCapture, [&] {
    *memory = std::malloc(bytes);
    if (*memory == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
    pinned_blocks[static_cast<char*>(*memory)] = bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFreeHost(void* memory) {
  return call(__func__, Needs::kNoCapture, [&] {
    if (pinned_blocks.erase(static_cast<char*>(memory)) == 0) return CUDA_ERROR_INVALID_VALUE;
    std::free(memory);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    return submit_access(stream, address, bytes, [=](void* device) { std::memset(device, value, bytes); });
  });
}

// A copy from or to pinned memory happens when the stream gets to it. Any other makes the host wait.
CUresult cuMemcpyHtoDAsync(CUdeviceptr address, const void* host, size_t bytes, CUstream stream) {
  return call(__func__, Needs::kNoCapture, [&] {
    const CUresult result = submit_access(stream, address, bytes, [=](void* to) { std::memcpy(to, host, bytes); });
    return result != CUDA_SUCCESS || is_pinned(host) ? result : drain(stream);
  });
}

CUresult cuMemcpyDtoHAsync(void* host, CUdeviceptr address, size_t bytes, CUstream stream) {
  return call(__func__, Needs::kNoCapture, [&] {
    const CUresult result = submit_access(stream, address, bytes, [=](void* from) { std::memcpy(host, from, bytes); });
    return result != CUDA_SUCCESS || is_pinned(host) ? result : drain(stream);
  });
}
