// The emulated devices' memory. An address is the host's, and a table finds the allocation around it at once.
#pragma once

#include <cstdint>

#include "cuda_harness/group.h"

namespace treadle::harness {

inline constexpr uint64_t kSpaceBytes = uint64_t{1} << 37;
inline constexpr uint64_t kPageBytes = uint64_t{1} << 18;

// An unused page follows each allocation and counts as its own, so an address a little too far still finds it.
struct Page {
  Bounds allocation;
  int device;
};

struct AddressSpace {
  uint64_t first;
  Page* pages;
};
extern AddressSpace address_space;

// Empty unless it belongs to the running device.
inline Bounds allocation_around(uint64_t address) {
  const uint64_t offset = address - address_space.first;
  if (offset >= kSpaceBytes) return {};
  const Page& page = address_space.pages[offset / kPageBytes];
  return page.device == running.device ? page.allocation : Bounds{};
}

// On the running device, and filled with NaNs. Zero if there is no room.
uint64_t allocate(uint64_t bytes);
void release(Bounds allocation);

template <class T>
T* pointer_to(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace treadle::harness
