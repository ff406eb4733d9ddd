// Work in batches on several threads, whose results come back in order on the caller's.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <utility>
#include <vector>

namespace treadle {

template <class Item, class Result>
class OrderedJobs {
 public:
  using Work = std::function<Result(const std::vector<Item>&)>;

  OrderedJobs(int threads, Work work, std::function<void(const Result&)> take)
      : threads_(std::max(threads, 1)), work_(std::move(work)), take_(std::move(take)) {}

  // `bytes` is the length of the item's text.
  void add(Item item, size_t bytes) {
    // Milliseconds of work, against the tens of microseconds that starting a thread takes.
    constexpr size_t kJobBytes = 1 << 18;
    items_.push_back(std::move(item));
    bytes_ += sizeof(Item) + bytes;
    if (bytes_ >= kJobBytes) start_job();
  }

  // Returns once `take` has had everything added so far.
  void flush() {
    if (!items_.empty()) start_job();
    wait_until_at_most(0);
  }

 private:
  void start_job() {
    bytes_ = 0;
    wait_until_at_most(threads_ - 1);
    jobs_.push_back(std::async(threads_ > 1 ? std::launch::async : std::launch::deferred, std::cref(work_),
                               std::exchange(items_, {})));
  }

  void wait_until_at_most(size_t jobs) {
    for (; jobs_.size() > jobs; jobs_.pop_front()) take_(jobs_.front().get());
  }

  size_t threads_;
  Work work_;
  std::function<void(const Result&)> take_;
  std::vector<Item> items_;  // The next job.
  size_t bytes_ = 0;
  // Destroying one waits for it, so an exception leaves none behind.
  std::deque<std::future<Result>> jobs_;
};

}  // namespace treadle
