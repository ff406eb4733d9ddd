// The threads that run programs.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <thread>
#include <vector>

namespace treadle::cpu {

// Threads take numbered tasks from one counter, so a slow or descheduled core delays only the task it holds, and
// nobody waits for a thread that has none. With nothing to take they spin for a while and then sleep.
class Team {
 public:
  // Must not throw. `worker` is below size(), and no two tasks have the same one at once.
  using Task = std::function<void(int64_t task, int worker)>;

  explicit Team(int size);  // The caller of run() counts as one.
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return static_cast<int>(threads_.size()) + 1; }

  // Runs the tasks below phase_ends.back(). A phase starts when the one before has finished; the ends rise strictly.
  void run(std::span<const int64_t> phase_ends, const Task& task);
  void run(int64_t count, const Task& task) { run(std::span(&count, count > 0 ? 1 : 0), task); }

 private:
  static constexpr size_t kApart = 128;  // Cache lines are fetched in pairs.

  void stop();
  void announce();
  template <class Finished>
  void work_until(int worker, Finished finished);
  bool run_one(int worker);

  // Tickets number the tasks of all runs. The present run's start at `first_ticket_`.
  const Task* task_ = nullptr;
  int64_t first_ticket_ = 0;
  std::span<const int64_t> later_phases_;
  std::vector<std::thread> threads_;

  alignas(kApart) std::atomic<int64_t> taken_ = 0;
  alignas(kApart) std::atomic<int64_t> done_ = 0;
  alignas(kApart) std::atomic<int64_t> released_ = 0;  // Tickets below it may be taken.
  std::atomic<int64_t> finished_ = 0;                  // The end of the last run that is over.
  std::atomic<int32_t> news_ = 0;                      // Changes after any of the others in this line.
  std::atomic<bool> stopping_ = false;
};

}  // namespace treadle::cpu
