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

void Agenda::start_phase() {
  phase_sizes_.push_back(0);
  for (Queue& queue : queues_) queue.phase_ends.push_back(std::ssize(queue.tasks));
}

void Agenda::add_step(int32_t step, int64_t tasks) {
  phase_sizes_.back() += tasks;
  for (int64_t thread = 0; Queue& queue : queues_) {
    const Range own = share(tasks, 1, std::ssize(queues_), thread++);
    for (int64_t index = own.first; index < own.end(); ++index)
      queue.tasks.push_back({step, static_cast<int32_t>(index)});
    queue.phase_ends.back() = std::ssize(queue.tasks);
  }
}

template <class Finished>
void Team::work_until(int worker, Finished finished) {
  [[maybe_unused]] const FlushSubnormals flush;
  for (int32_t seen = news_; !finished(); seen = news_) {
    int64_t count = 0;
    for (int i = 0; i < size() && count == 0; ++i) count = drain((worker + i) % size(), worker);
    count > 0 ? complete(count) : wait_for_change(news_, seen);
  }
}

Team::Team(int size) : cursors_(size) {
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

void Team::run(const Agenda& agenda, const Work& work) {
  agenda_ = &agenda;
  work_ = &work;
  next_phase_ = 0;
  for (Cursor& cursor : cursors_) cursor.first_ticket = cursor.released;
  running_ = true;
  complete(0);
  work_until(0, [&] { return !running_; });
}

void Team::run(int64_t count, const std::function<void(int64_t, int)>& work) {
  Agenda agenda(size());
  agenda.start_phase();
  agenda.add_step(0, count);
  run(agenda, [&](Agenda::Task task, int worker) { work(task.index, worker); });
}

// Runs what has been released in one queue, and returns how many tasks that was.
int64_t Team::drain(int queue, int worker) {
  Cursor& cursor = cursors_[queue];
  int64_t count = 0;
  for (int64_t ticket = cursor.taken; ticket < cursor.released;) {
    if (!cursor.taken.compare_exchange_weak(ticket, ticket + 1)) continue;
    (*work_)(agenda_->queues_[queue].tasks[ticket++ - cursor.first_ticket], worker);
    ++count;
  }
  return count;
}

// Whoever finishes a phase releases the next. That counts as one more of its tasks, so the run cannot end meanwhile.
void Team::complete(int64_t count) {
  for (; (unfinished_ -= count) == 0; count = 1) {
    if (next_phase_ == agenda_->phase_sizes_.size()) {
      running_ = false;
      announce();
      return;
    }
    const size_t phase = next_phase_++;
    unfinished_ = agenda_->phase_sizes_[phase] + 1;
    for (size_t queue = 0; Cursor& cursor : cursors_) {
      cursor.released = cursor.first_ticket + agenda_->queues_[queue++].phase_ends[phase];
    }
    announce();
  }
}

}  // namespace treadle::cpu
