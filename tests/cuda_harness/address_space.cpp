#include "cuda_harness/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace treadle::harness {
namespace {

uint64_t reserve(uint64_t bytes, int access) {
  void* memory = ::mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? 0 : reinterpret_cast<uint64_t>(memory);
}

AddressSpace reserve_space() {
  return {reserve(kSpaceBytes, PROT_READ | PROT_WRITE),
          pointer_to<Page>(reserve(kSpaceBytes / kPageBytes * sizeof(Page), PROT_READ | PROT_WRITE))};
}

uint64_t pages_for(uint64_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes + 1; }

// The first page of each allocation, and the one after its last.
std::map<uint64_t, uint64_t> taken_pages;
// The search for room goes on from here, so a freed address stays invalid for long.
uint64_t next_page = 0;

// From `page` on. It may run past the end.
uint64_t first_gap(uint64_t page, uint64_t count) {
  for (auto next = taken_pages.lower_bound(page); next != taken_pages.end() && next->first < page + count; ++next) {
    page = next->second;
  }
  return page;
}

}  // namespace

AddressSpace address_space = reserve_space();

uint64_t allocate(uint64_t bytes) {
  const uint64_t count = pages_for(bytes);
  const auto fits = [&](uint64_t page) { return page + count <= kSpaceBytes / kPageBytes; };
  uint64_t page = first_gap(next_page, count);
  if (!fits(page)) page = first_gap(0, count);
  if (!fits(page) || address_space.first == 0) return 0;
  next_page = taken_pages[page] = page + count;

  const uint64_t address = address_space.first + page * kPageBytes + 256;  // No better aligned than a GPU promises.
  std::fill_n(address_space.pages + page, count, Page{{address, bytes}, running.device});
  std::memset(pointer_to<void>(address), 0xFF, bytes);
  return address;
}

void release(Bounds allocation) {
  const uint64_t page = (allocation.first - address_space.first) / kPageBytes;
  const uint64_t count = pages_for(allocation.bytes);
  taken_pages.erase(page);
  std::fill_n(address_space.pages + page, count, Page{});
  ::madvise(pointer_to<void>(address_space.first + page * kPageBytes), count * kPageBytes, MADV_DONTNEED);
}

}  // namespace treadle::harness
