// Checks every operation on a device, and its gradient, against the reference.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/backend.h"

namespace treadle {

struct CaseReport {
  std::string name;   // Such as "matmul/nt/13x65x33". It begins with the operation.
  double error = 0;   // The largest difference, as a share of the largest value in its tensor. It may be infinite.
  double limit = 0;   // What rounding explains at the device's precision.
  std::string worst;  // Where that difference is, and the two values. Empty if nothing differs.

  bool passed() const { return error <= limit; }
};

// Runs the cases whose names contain `filter`. A filter that matches none is an error.
std::vector<CaseReport> selftest(Backend& backend, std::string_view filter = {});

}  // namespace treadle
