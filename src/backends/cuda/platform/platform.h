// What the dialect needs from a GPU. The tests have a header of the same name that supplies it on the host.
#pragma once

#include <cstdint>

#include "../link.h"

#define FN __device__ __forceinline__
#define UNROLL _Pragma("unroll")

// The host reads a kernel's threads, its shared bytes and whether it can be chained from the array beside it.
#define ENTRY_POINT(symbol, count, ...)                                                             \
  extern "C" {                                                                                      \
  __device__ int symbol##_shape[3] = {__VA_ARGS__::kThreads, __VA_ARGS__::kSharedBytes, kCanChain}; \
  __global__ __launch_bounds__(__VA_ARGS__::kThreads, __VA_ARGS__::kResidentGroups) void symbol(    \
      const __grid_constant__ ArgumentWords<count> words, const cuda::Link link) {                  \
    run_in_chain<__VA_ARGS__>(words.at, link);                                                      \
  }                                                                                                 \
  }

namespace treadle::dialect {

using uint = uint32_t;

template <int kCount>
struct alignas(8) ArgumentWords {
  uint at[kCount];
};

template <class T>
using Elements = T*;

template <class T>
FN T* global_elements(uint64_t address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

template <class T>
FN T* shared_elements(int offset, int /*count*/) {
  extern __shared__ __align__(128) char all_shared[];
  return reinterpret_cast<T*>(all_shared + offset);
}

// The same memory as another type, such as a shared array of words as uvec4.
template <class To, class T>
FN To* elements_as(T* elements) {
  return reinterpret_cast<To*>(elements);
}

template <class T>
FN uint64_t address_of(T* elements) {
  return __cvta_generic_to_global(elements);
}

FN int thread_index() { return static_cast<int>(threadIdx.x); }
FN int group_index() { return static_cast<int>(blockIdx.x); }
FN void sync_group() { __syncthreads(); }
FN void sync_subgroup() { __syncwarp(); }

template <class T>
FN T shuffle(T value, int lane) {
  return __shfl_sync(~0U, value, lane);
}

template <class T>
FN T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(~0U, value, mask);
}

#if __CUDA_ARCH__ >= 900
constexpr bool kCanChain = true;

FN void prefetch_bytes(const void* global, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(__cvta_generic_to_global(global)), "r"(bytes));
}

FN void let_next_launch_start() { asm volatile("griddepcontrol.launch_dependents;" : : : "memory"); }
FN void wait_for_previous_launch() { asm volatile("griddepcontrol.wait;" : : : "memory"); }

FN void note_time(uint64_t address) {
  asm volatile("{ .reg .u64 now; mov.u64 now, %%globaltimer; red.global.max.u64 [%0], now; }"
               :
               : "l"(address)
               : "memory");
}

// link.h has the protocol.
template <class Body>
FN void run_in_chain(const uint* words, const cuda::Link& link) {
  let_next_launch_start();
  if constexpr (requires { &Body::prefetch; }) Body{{words}}.prefetch();
  wait_for_previous_launch();
  if (link.start_time != 0 && thread_index() == 0 && group_index() == 0) note_time(link.start_time);
  Body{{words}}.run();
  if (link.end_time != 0 && thread_index() == 0) note_time(link.end_time);
}
#else
constexpr bool kCanChain = false;

FN void prefetch_bytes(const void* /*global*/, int /*bytes*/) {}

template <class Body>
FN void run_in_chain(const uint* words, const cuda::Link& /*link*/) {
  Body{{words}}.run();
}
#endif

FN float uintBitsToFloat(uint bits) { return __uint_as_float(bits); }
FN uint floatBitsToUint(float value) { return __float_as_uint(value); }
FN float inversesqrt(float value) { return rsqrtf(value); }
FN int bitCount(uint value) { return __popc(value); }
FN int leading_zeros(uint value) { return __clz(static_cast<int>(value)); }

FN uint round_to_halves(float low, float high) {
  uint word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

FN uint round_to_bfloats(float low, float high) {
  uint word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

FN float widen_half(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

}  // namespace treadle::dialect
