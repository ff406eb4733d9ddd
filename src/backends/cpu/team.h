// The threads that run programs.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "backends/cpu/range.h"

namespace treadle::cpu {

// Which thread should run which task, and when. A phase starts when the one before it has finished.
class Agenda {
 public:
  struct Task {
    int32_t step;
    int32_t index;
  };

  explicit Agenda(int threads) : queues_(threads) {}

  void start_phase();
  // Each thread gets a run of consecutive tasks. Steps number their tasks by rows, so from step to step a thread keeps
  // the same rows, and finds them in its own cache.
  void add_step(int32_t step, int64_t tasks);

 private:
  friend class Team;

  struct Queue {
    std::vector<Task> tasks;
    std::vector<int64_t> phase_ends;
  };
  std::vector<Queue> queues_;
  std::vector<int64_t> phase_sizes_;
};

// A thread whose own queue is empty takes from the others', so a slow or descheduled core delays only the task that it
// holds, and nobody waits for a thread that has none. With nothing to take, threads spin for a while and then sleep.
class Team {
 public:
  // Must not throw. `worker` is below size(), and no two tasks have the same one at once.
  using Work = std::function<void(Agenda::Task task, int worker)>;

  explicit Team(int size);  // The caller of run() counts as one.
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return static_cast<int>(cursors_.size()); }

  void run(const Agenda& agenda, const Work& work);
  // One phase of `count` tasks.
  void run(int64_t count, const std::function<void(int64_t task, int worker)>& work);

 private:
  static constexpr size_t kApart = 128;  // Cache lines are fetched in pairs.

  // Tickets number one queue's tasks over all runs. A thread may look at the run only while it holds one.
  struct alignas(kApart) Cursor {
    std::atomic<int64_t> taken = 0;
    std::atomic<int64_t> released = 0;  // Tickets below it may be taken.
    int64_t first_ticket = 0;           // Of the present run.
  };

  void stop();
  void announce();
  template <class Finished>
  void work_until(int worker, Finished finished);
  int64_t drain(int queue, int worker);
  void complete(int64_t count);

  const Agenda* agenda_ = nullptr;
  const Work* work_ = nullptr;
  size_t next_phase_ = 0;
  std::vector<Cursor> cursors_;
  std::vector<std::thread> threads_;

  alignas(kApart) std::atomic<int64_t> unfinished_ = 0;  // In the present phase.
  alignas(kApart) std::atomic<int32_t> news_ = 0;        // Changes after a release, and after either of the next two.
  std::atomic<bool> running_ = false;
  std::atomic<bool> stopping_ = false;
};

}  // namespace treadle::cpu
