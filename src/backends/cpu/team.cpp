#include "backends/cpu/team.h"

#include <hwy/cache_control.h>

#include <system_error>

#include "core/error.h"
#include "core/stopwatch.h"

#if HWY_ARCH_X86
#include <xmmintrin.h>
#endif

namespace treadle::cpu {
namespace {

// While it lives, this thread treats subnormal floats as zero. On x86 each can cost a hundred cycles, and fading
// optimizer moments and softmax tails make many.
class FlushSubnormals {
#if HWY_ARCH_X86
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushInputsAndResults); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  static constexpr unsigned kFlushInputsAndResults = 0x8040;
  unsigned saved_ = _mm_getcsr();
#endif
};

void wait_for_change(const std::atomic<int32_t>& value, int32_t seen) {
  constexpr int kPauses = 256;           // Some microseconds between offers of the core to other threads.
  constexpr double kSpinSeconds = 2e-3;  // Longer than the host's work between two steps or two tokens.
  for (const Stopwatch spinning; spinning.seconds() < kSpinSeconds; std::this_thread::yield()) {
    for (int i = 0; i < kPauses; ++i) {
      if (value.load() != seen) return;
      hwy::Pause();
    }
  }
  value.wait(seen);
}

}  // namespace

template <class Finished>
void Team::work_until(int worker, Finished finished) {
  [[maybe_unused]] const FlushSubnormals flush;
  for (int32_t seen = news_; !finished(); seen = news_) {
    if (!run_one(worker)) wait_for_change(news_, seen);
  }
}

Team::Team(int size) {
  try {
    for (int worker = 1; worker < size; ++worker) {
      threads_.emplace_back([this, worker] { work_until(worker, [this] { return stopping_.load(); }); });
    }
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}; use fewer with --threads", size, error.what());
  }
}

Team::~Team() { stop(); }

void Team::stop() {
  stopping_ = true;
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void Team::announce() {
  ++news_;
  news_.notify_all();
}

void Team::run(std::span<const int64_t> phase_ends, const Task& task) {
  if (phase_ends.empty()) return;
  task_ = &task;
  first_ticket_ = finished_;
  later_phases_ = phase_ends.subspan(1);
  const int64_t end = first_ticket_ + phase_ends.back();
  released_ = first_ticket_ + phase_ends.front();
  announce();
  work_until(0, [&] { return finished_ == end; });
}

bool Team::run_one(int worker) {
  int64_t ticket = taken_;
  do {
    if (ticket >= released_) return false;
  } while (!taken_.compare_exchange_weak(ticket, ticket + 1));

  const int64_t phase_end = released_;  // It cannot move while this task is unfinished.
  (*task_)(ticket - first_ticket_, worker);
  if (++done_ != phase_end) return true;

  if (later_phases_.empty()) {
    finished_ = phase_end;
  } else {
    const int64_t next_end = first_ticket_ + later_phases_.front();
    later_phases_ = later_phases_.subspan(1);
    released_ = next_end;
  }
  announce();
  return true;
}

}  // namespace treadle::cpu
