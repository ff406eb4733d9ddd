#pragma once

#include <gtest/gtest.h>

#include "backends/reference/reference_backend.h"
#include "backends/selftest/comparison.h"

namespace treadle::test {

inline cases::Outcome on_reference(const cases::Case& test) { return run(test, *make_reference_backend()); }

struct SolvedCase {
  cases::Case test;
  cases::Outcome expected;
};

// The whole table with the reference's outcomes, which are computed once for all tests.
inline const std::vector<SolvedCase>& solved_table() {
  static const std::vector<SolvedCase> table = [] {
    std::vector<SolvedCase> solved;
    for (const cases::Case& test : cases::matching("")) solved.push_back({test, on_reference(test)});
    return solved;
  }();
  return table;
}

inline testing::AssertionResult passes(const CaseReport& report) {
  return testing::AssertionResult(report.passed())
         << report.name << ": error " << report.error << ", limit " << report.limit << "; " << report.worst;
}

}  // namespace treadle::test
