// Runs a kernel's groups one after another. Each thread is a fiber, which runs until it must meet others.
//
// The order of groups, of warps between barriers and of lanes between a warp's meetings keeps changing, so a result
// that depends on it comes out wrong.
#pragma once

#include <cstdint>

namespace treadle::harness {

inline constexpr int kWarpLanes = 32;
inline constexpr int kMostThreads = 1024;
inline constexpr int kMostSharedBytes = 99 * 1024;  // What every GPU from sm_80 on has.

struct Bounds {
  uint64_t first;
  uint64_t bytes;
};

struct Running {
  int device;
  int group;
  int thread;
  Bounds shared;
};
extern Running running;

// One variant of a kernel. Constructing it adds it to a list.
struct Kernel {
  using Body = void (*)(const uint32_t* words);

  Kernel(const char* name, int thread_count, int shared_byte_count, int word_count, Body function);
  static const Kernel* find(const char* name);

  const char* symbol;
  int threads;
  int shared_bytes;
  int words;
  Body body;
  const Kernel* next;
};

enum class Fault { kNone, kOutOfBounds, kMisaligned, kDivergence };

// It stops at the first fault, and describes it on standard error.
Fault run_kernel(const Kernel& kernel, int groups, int threads, int shared_bytes, const uint32_t* words);

// The rest is for a running thread to call.

// Where in the source a call is.
struct Place {
  const char* file;
  int line;

  Place(const char* calling_file = __builtin_FILE(), int calling_line = __builtin_LINE())
      : file(calling_file), line(calling_line) {}
};

// Runs once for a warp, on what each lane brought.
using Collective = void (*)(void* const* lanes);

void meet_warp(Place place, void* brought, Collective collective);
void meet_group(Place place);

// The destination holds NaNs until the thread waits for the copy's batch. A null source gives zeros.
void start_copy(void* destination, const void* source, int bytes);
void close_batch();
void finish_batches(int most_pending);

[[noreturn, gnu::cold]] void refuse_access(uint64_t first, uint64_t size, uint64_t address, uint64_t bytes);

[[gnu::always_inline]] inline void check_access(Bounds bounds, uint64_t address, uint64_t bytes, uint64_t alignment) {
  const uint64_t offset = address - bounds.first;
  if (offset >= bounds.bytes || offset + bytes > bounds.bytes || address % alignment != 0) [[unlikely]] {
    refuse_access(bounds.first, bounds.bytes, address, bytes);
  }
}

}  // namespace treadle::harness
