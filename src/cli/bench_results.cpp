#include "cli/bench_results.h"

#include <fmt/format.h>

#include <algorithm>

namespace treadle {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void add_share(Results& results, const char* name, double rate, double limit, const char* resource) {
  if (limit > 0) results.add(name, rate / limit, fmt::format("{:.0f}% of the {}", 100 * rate / limit, resource));
}

}  // namespace treadle
