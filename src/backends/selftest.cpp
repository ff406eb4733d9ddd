#include "backends/selftest.h"

#include "backends/reference/reference_backend.h"
#include "backends/selftest/comparison.h"

namespace treadle {

std::vector<CaseReport> selftest(Backend& backend, std::string_view filter) {
  const std::unique_ptr<Backend> reference = make_reference_backend();
  std::vector<CaseReport> reports;
  for (const cases::Case& test : cases::matching(filter)) {
    reports.push_back(compare(test, run(test, *reference), run(test, backend), backend.precision()));
  }
  return reports;
}

}  // namespace treadle
