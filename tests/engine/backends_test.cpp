// The table on the CPU, at every precision and instruction set that this machine runs.
#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/devices.h"
#include "engine/outcomes.h"
#include "engine/random_graphs.h"

namespace treadle::test {
namespace {

// The reference is what they are judged by. GPUs have tests of their own.
std::vector<DeviceOptions> devices_to_check() {
  std::vector<DeviceOptions> devices;
  for (const std::string& instruction_set : cpu_instruction_sets()) {
    for (const Precision precision : {Precision::kF32, Precision::kBF16, Precision::kInt16}) {
      devices.push_back({.device = "cpu", .precision = precision, .instruction_set = instruction_set});
    }
  }
  return devices;
}

std::string test_name(const testing::TestParamInfo<DeviceOptions>& info) {
  std::string name =
      info.param.device + "_" + info.param.instruction_set + "_" + std::string(format_as(*info.param.precision));
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

// The label of the first reading that differs in any bit, other than a NaN's, or nothing.
std::string first_difference(const cases::Outcome& a, const cases::Outcome& b) {
  const auto same = [](float x, float y) {
    return std::bit_cast<uint32_t>(x) == std::bit_cast<uint32_t>(y) || (std::isnan(x) && std::isnan(y));
  };
  for (size_t i = 0; i < a.readings.size(); ++i) {
    if (!std::ranges::equal(a.readings[i].values, b.readings[i].values, same)) return a.readings[i].label;
  }
  return "";
}

class EveryBackend : public testing::TestWithParam<DeviceOptions> {
 protected:
  static std::unique_ptr<Backend> open_with_threads(int threads) {
    DeviceOptions options = GetParam();
    options.threads = threads;
    return open_device(options);
  }
};

TEST_P(EveryBackend, PassesTheTableWithTheSameBitsOnAnyNumberOfThreads) {
  const auto alone = open_with_threads(1);
  const std::array teams = {open_with_threads(2), open_with_threads(7)};
  for (const auto& [test, expected] : solved_table()) {
    const cases::Outcome found = run(test, *alone);
    EXPECT_TRUE(passes(compare(test, expected, found, alone->precision())));
    for (const auto& team : teams) EXPECT_EQ(first_difference(found, run(test, *team)), "") << test.name;
  }
}

TEST_P(EveryBackend, AgreesWithTheReferenceOnRandomGraphs) {
  const auto backend = open_with_threads(2);
  for (const cases::Table& table : {random_graphs_with_effects(200), random_differentiable_graphs(50)}) {
    for (const cases::Case& test : table) {
      EXPECT_TRUE(passes(compare(test, on_reference(test), run(test, *backend), backend->precision())));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, EveryBackend, testing::ValuesIn(devices_to_check()), test_name);

}  // namespace
}  // namespace treadle::test
