#include "backends/vulkan/submissions.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace treadle::vulkan {
namespace {

// Watchdogs allow from about 0.6 to 10 seconds.
constexpr double kLongestSeconds = 0.25;

// On a slow GPU of its kind. These are cautious guesses, not measurements.
double seconds_of(const gpu::Launch& launch, gpu::Adapter::Kind kind) {
  const bool discrete = kind == gpu::Adapter::kDiscrete;
  constexpr double kSecondsToStart = 2e-5;
  return kSecondsToStart + launch.operations / (discrete ? 1e12 : 1e11) + launch.bytes / (discrete ? 5e10 : 1e10);
}

}  // namespace

std::vector<std::vector<Part>> cut_into_submissions(std::span<const gpu::Launch> launches, gpu::Adapter::Kind kind,
                                                    int64_t cores) {
  std::vector<std::vector<Part>> submissions;
  double seconds = 0;
  for (size_t index = 0; index < launches.size(); ++index) {
    const int64_t groups = launches[index].groups;
    const double group_seconds = seconds_of(launches[index], kind) / static_cast<double>(groups);
    // A part with fewer groups than there are cores would be no shorter.
    const int64_t most = std::max(cores, static_cast<int64_t>(kLongestSeconds / group_seconds));
    const int64_t even = ceil_div(groups, ceil_div(groups, most));
    for (int64_t first = 0; first < groups; first += even) {
      const Part part{index, first, std::min(even, groups - first)};
      const double part_seconds = group_seconds * static_cast<double>(part.groups);
      if (submissions.empty() || seconds + part_seconds > kLongestSeconds) {
        submissions.emplace_back();
        seconds = 0;
      }
      submissions.back().push_back(part);
      seconds += part_seconds;
    }
  }
  return submissions;
}

}  // namespace treadle::vulkan
