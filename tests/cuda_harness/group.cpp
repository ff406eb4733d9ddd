#include "cuda_harness/group.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "cuda_harness/fiber.h"

namespace treadle::harness {
namespace {

struct Copy {
  void* destination;
  const void* source;
  int bytes;
  int batch;
};

struct Copies {
  std::vector<Copy> pending;  // Oldest first.
  int open_batch = 0;
};

// What a thread waits for. Every lane of a warp must wait for the same, and at a barrier every warp.
struct Meeting {
  enum Kind { kWarp, kGroup, kEnd } kind;
  Place place;
  Collective collective;

  bool operator==(const Meeting& other) const {
    return kind == other.kind && place.line == other.place.line && collective == other.collective;
  }

  std::string describe() const {
    if (kind == kEnd) return "has returned";
    return std::string("is at ") + (kind == kGroup ? "the barrier" : "the warp's instruction") + " in " + place.file +
           ":" + std::to_string(place.line);
  }
};

// Only one warp is under way at a time: it runs until all its lanes are at a barrier or have returned.
struct Scheduler {
  const Kernel* kernel;
  const uint32_t* words;
  Fault fault;
  uint32_t random = 1;

  Fiber host;
  std::array<Fiber, kMostThreads> fibers;
  std::array<Copies, kMostThreads> copies;
  alignas(128) std::array<std::byte, kMostSharedBytes> shared;

  Meeting meeting;  // Of the first lane to arrive.
  int arrived;
  int lane_step;  // To the lane that runs next, modulo 32.
  std::array<void*, kWarpLanes> brought;
} scheduler;

const Kernel* first_kernel = nullptr;

uint32_t random_below(uint32_t limit) {
  scheduler.random = scheduler.random * 1664525U + 1013904223U;
  return static_cast<uint32_t>(uint64_t{scheduler.random} * limit >> 32);
}

// Visits every index once, forward or backward, from anywhere, until `visit` returns false.
template <class Visit>
void in_some_order(int count, Visit visit) {
  const int64_t step = random_below(2) == 0 ? 1 : count - 1;
  const int64_t first = random_below(count);
  for (int64_t i = 0; i < count; ++i) {
    if (!visit(static_cast<int>((first + i * step) % count))) return;
  }
}

void report(Fault fault, const std::string& what) {
  std::fprintf(stderr, "CUDA harness: in %s, thread %d of group %d %s\n", scheduler.kernel->symbol, running.thread,
               running.group, what.c_str());
  scheduler.fault = fault;
}

void leave_for(Fiber next) { switch_fiber(&scheduler.fibers[running.thread], next); }

[[noreturn]] void abandon_kernel() {
  leave_for(scheduler.host);
  __builtin_unreachable();
}

[[gnu::cold, gnu::noinline]] void report_divergence(const Meeting& own, const Meeting& other) {
  report(Fault::kDivergence, "diverges: it " + own.describe() + ", and another " + other.describe());
}

[[gnu::always_inline]] inline void arrive(const Meeting& meeting) {
  if (scheduler.arrived == 0) {
    scheduler.meeting = meeting;
  } else if (meeting != scheduler.meeting) [[unlikely]] {
    report_divergence(meeting, scheduler.meeting);
    abandon_kernel();
  }
  const int thread = running.thread;
  if (++scheduler.arrived < kWarpLanes) {
    running.thread = (thread & -kWarpLanes) | ((thread + scheduler.lane_step) & (kWarpLanes - 1));
    return switch_fiber(&scheduler.fibers[thread], scheduler.fibers[running.thread]);
  }
  scheduler.arrived = 0;
  if (meeting.kind != Meeting::kWarp) return leave_for(scheduler.host);
  if (meeting.collective != nullptr) meeting.collective(scheduler.brought.data());
  scheduler.lane_step = -scheduler.lane_step;  // The last to arrive goes on first, and the others in reverse.
}

void run_thread() {
  Copies& copies = scheduler.copies[running.thread];
  copies.pending.clear();
  scheduler.kernel->body(scheduler.words);
  arrive({Meeting::kEnd, {"", 0}, nullptr});
}

void run_group(int threads) {
  std::memset(scheduler.shared.data(), 0xFF, running.shared.bytes);  // NaNs, in every format.
  for (int thread = 0; thread < threads; ++thread) scheduler.fibers[thread] = make_fiber(thread, run_thread);
  Meeting common{};
  do {
    bool first = true;
    in_some_order(threads / kWarpLanes, [&](int warp) {
      scheduler.arrived = 0;
      scheduler.lane_step = random_below(2) == 0 ? 1 : -1;
      running.thread = warp * kWarpLanes + static_cast<int>(random_below(kWarpLanes));
      switch_fiber(&scheduler.host, scheduler.fibers[running.thread]);
      if (first) common = scheduler.meeting;
      first = false;
      if (scheduler.fault == Fault::kNone && scheduler.meeting != common) report_divergence(scheduler.meeting, common);
      return scheduler.fault == Fault::kNone;
    });
  } while (scheduler.fault == Fault::kNone && common.kind != Meeting::kEnd);
}

}  // namespace

Running running;

Kernel::Kernel(const char* name, int thread_count, int shared_byte_count, int word_count, Body function)
    : symbol(name),
      threads(thread_count),
      shared_bytes(shared_byte_count),
      words(word_count),
      body(function),
      next(first_kernel) {
  first_kernel = this;
}

const Kernel* Kernel::find(const char* name) {
  const Kernel* kernel = first_kernel;
  while (kernel != nullptr && std::strcmp(kernel->symbol, name) != 0) kernel = kernel->next;
  return kernel;
}

Fault run_kernel(const Kernel& kernel, int groups, int threads, int shared_bytes, const uint32_t* words) {
  scheduler.kernel = &kernel;
  scheduler.words = words;
  scheduler.fault = Fault::kNone;
  running.shared = {reinterpret_cast<uint64_t>(scheduler.shared.data()), static_cast<uint64_t>(shared_bytes)};
  in_some_order(groups, [&](int group) {
    running.group = group;
    run_group(threads);
    return scheduler.fault == Fault::kNone;
  });
  return scheduler.fault;
}

void meet_warp(Place place, void* brought, Collective collective) {
  scheduler.brought[running.thread & (kWarpLanes - 1)] = brought;
  arrive({Meeting::kWarp, place, collective});
}

void meet_group(Place place) { arrive({Meeting::kGroup, place, nullptr}); }

void start_copy(void* destination, const void* source, int bytes) {
  Copies& copies = scheduler.copies[running.thread];
  copies.pending.push_back({destination, source, bytes, copies.open_batch});
  std::memset(destination, 0xFF, bytes);
}

void close_batch() { ++scheduler.copies[running.thread].open_batch; }

void finish_batches(int most_pending) {
  auto& [pending, open_batch] = scheduler.copies[running.thread];
  auto copy = pending.begin();
  for (; copy != pending.end() && copy->batch < open_batch - most_pending; ++copy) {
    if (copy->source == nullptr) {
      std::memset(copy->destination, 0, copy->bytes);
    } else {
      std::memcpy(copy->destination, copy->source, copy->bytes);
    }
  }
  pending.erase(pending.begin(), copy);
}

void refuse_access(uint64_t first, uint64_t size, uint64_t address, uint64_t bytes) {
  const auto offset = static_cast<int64_t>(address - first);
  const bool inside = offset >= 0 && offset + bytes <= size;
  const bool shared = first - reinterpret_cast<uint64_t>(scheduler.shared.data()) < kMostSharedBytes;
  report(inside ? Fault::kMisaligned : Fault::kOutOfBounds,
         std::string(inside ? "is misaligned" : "is out of bounds") + ": it touches " + std::to_string(bytes) +
             " bytes at " +
             (size == 0 ? "address " + std::to_string(address) + ", in no allocation of this device"
                        : "byte " + std::to_string(offset) + " of " + (shared ? "shared memory" : "an allocation") +
                              " of " + std::to_string(size)));
  abandon_kernel();
}

}  // namespace treadle::harness
