// What the benchmarks share in reporting.
#pragma once

#include "cli/output.h"

namespace treadle {

// As measured. Zero where a device has no speed worth stating.
struct DeviceLimits {
  double operations_per_second;
  double bytes_per_second;
};

double median(std::vector<double> values);

// Adds `rate` as a share of `limit`, if there is one.
void add_share(Results& results, const char* name, double rate, double limit, const char* resource);

}  // namespace treadle
