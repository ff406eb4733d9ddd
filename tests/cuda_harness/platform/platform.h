// What the dialect needs from a GPU, supplied on the host. Every access is checked.
#pragma once

#include <cmath>
#include <cstdint>

#include "cuda_harness/address_space.h"
#include "cuda_harness/group.h"

#define FN inline
#define UNROLL

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define ENTRY_POINT(symbol, count, ...)                                                          \
  const harness::Kernel symbol(#symbol, __VA_ARGS__::kThreads, __VA_ARGS__::kSharedBytes, count, \
                               run_thread<__VA_ARGS__>);
// NOLINTEND(bugprone-macro-parentheses)

namespace treadle::dialect {

using uint = uint32_t;

// A pointer that knows the allocation or shared array that it points into.
template <class T>
struct Elements {
  template <class Index>
  [[gnu::always_inline]] T& operator[](Index index) const {
    const uint64_t element = address + static_cast<int64_t>(index) * sizeof(T);
    harness::check_access(bounds, element, sizeof(T), alignof(T));
    return *harness::pointer_to<T>(element);
  }
  template <class Index>
  Elements operator+(Index index) const {
    return {address + static_cast<int64_t>(index) * sizeof(T), bounds};
  }
  T& operator*() const { return (*this)[0]; }
  operator T*() const { return harness::pointer_to<T>(address); }

  uint64_t address;
  harness::Bounds bounds;
};

template <class T>
FN Elements<T> global_elements(uint64_t address) {
  return {address, harness::allocation_around(address)};
}

// It only checks the range.
template <class T>
FN void prefetch_bytes(Elements<T> global, int bytes) {
  harness::check_access(global.bounds, global.address, bytes, 16);
  harness::check_access(global.bounds, global.address + bytes - 16, 16, 16);
}

template <class Body>
void run_thread(const uint* words) {
  if constexpr (requires { &Body::prefetch; }) Body{{words}}.prefetch();
  Body{{words}}.run();
}

template <class T>
FN Elements<T> shared_elements(int offset, int count) {
  const uint64_t address = harness::running.shared.first + offset;
  return {address, {address, count * sizeof(T)}};
}

template <class To, class T>
FN Elements<To> elements_as(Elements<T> elements) {
  return {elements.address, elements.bounds};
}

template <class To, class T>
FN To* elements_as(T* elements) {
  return reinterpret_cast<To*>(elements);
}

template <class T>
FN uint64_t address_of(Elements<T> elements) {
  return elements.address;
}

FN int thread_index() { return harness::running.thread; }
FN int group_index() { return harness::running.group; }
FN void sync_group(harness::Place place = {}) { harness::meet_group(place); }
FN void sync_subgroup(harness::Place place = {}) { harness::meet_warp(place, nullptr, nullptr); }

template <class T>
FN T shuffle(T value, int lane, harness::Place place = {}) {
  struct Exchange {
    T given;
    int source;
    T taken;
  } own{value, lane, value};
  harness::meet_warp(place, &own, [](void* const* lanes) {
    for (int i = 0; i < harness::kWarpLanes; ++i) {
      auto& exchange = *static_cast<Exchange*>(lanes[i]);
      exchange.taken = static_cast<Exchange*>(lanes[exchange.source & (harness::kWarpLanes - 1)])->given;
    }
  });
  return own.taken;
}

template <class T>
FN T shuffle_xor(T value, int mask, harness::Place place = {}) {
  return shuffle(value, thread_index() ^ mask, place);
}

// NOLINTBEGIN(readability-identifier-naming): the names are GLSL's.
FN float uintBitsToFloat(uint bits) { return __builtin_bit_cast(float, bits); }
FN uint floatBitsToUint(float value) { return __builtin_bit_cast(uint, value); }
FN int bitCount(uint value) { return __builtin_popcount(value); }
// NOLINTEND(readability-identifier-naming)
FN float inversesqrt(float value) { return 1.0F / sqrtf(value); }
FN int leading_zeros(uint value) { return value == 0 ? 32 : __builtin_clz(value); }

FN uint round_to_halves(float low, float high) {
  const auto rounded = [](float value) -> uint { return __builtin_bit_cast(uint16_t, static_cast<_Float16>(value)); };
  return rounded(low) | rounded(high) << 16;
}

FN uint round_to_bfloats(float low, float high) {
  const auto rounded = [](float value) {
    const uint bits = floatBitsToUint(value);
    return std::isnan(value) ? 0x7FFFU : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16;
  };
  return rounded(low) | rounded(high) << 16;
}

FN float widen_half(uint16_t bits) { return static_cast<float>(__builtin_bit_cast(_Float16, bits)); }

}  // namespace treadle::dialect
