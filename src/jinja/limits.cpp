#include "jinja/limits.h"

#include <ctime>

namespace treadle::jinja {
namespace {

constexpr size_t kMostSteps = 20'000'000;
constexpr int kMostSeconds = 5;

// Unlike the time of day, this does not run on while the machine is busy with others or asleep.
double thread_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

Budget::Budget() : start_seconds_(thread_seconds()) {}

void Budget::check() {
  unchecked_bytes_ = 0;
  require(steps_ <= kMostSteps && thread_seconds() - start_seconds_ <= kMostSeconds,
          "rendering passes the limit of {} million steps or {} seconds", kMostSteps / 1'000'000, kMostSeconds);
}

}  // namespace treadle::jinja
