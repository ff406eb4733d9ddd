// Running a case, and judging one backend's outcome by another's.
#pragma once

#include <string>
#include <vector>

#include "backends/selftest.h"
#include "backends/selftest/table.h"

namespace treadle::cases {

// A watched tensor after one run.
struct Reading {
  std::string label;
  int64_t columns;
  Scale scale;
  std::vector<float> values;
};

// It holds nothing of its backend, so the reference's outcome can judge any number of others.
struct Outcome {
  std::vector<Reading> readings;
  bool has_matmul = false;
  bool has_head_loss = false;
  bool has_codes = false;
  bool has_uncached_attention = false;
  bool rounds_attention = false;  // As its backend says.
};

// Runs the graph alone and then, if it has parameters, with its gradients.
Outcome run(const Case& test, Backend& backend);

// `precision` is that of the backend that gave `found`.
CaseReport compare(const Case& test, const Outcome& expected, const Outcome& found, Precision precision);

}  // namespace treadle::cases
