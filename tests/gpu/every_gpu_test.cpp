// What every GPU backend must do, beyond the table that `treadle selftest` runs.
#include <numeric>

#include "backends/devices.h"
#include "engine/outcomes.h"
#include "engine/random_graphs.h"
#include "gpu/chosen_device.h"

namespace treadle::test {
namespace {

class EveryGpu : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_DEVICE(""); }

  static std::unique_ptr<Backend> open(std::optional<Precision> precision = {}) {
    return open_device({.device = chosen_device(), .precision = precision});
  }
};

TEST_F(EveryGpu, AgreesWithTheReferenceOnRandomGraphs) {
  for (const auto& backend : {open(Precision::kF32), open()}) {
    for (const cases::Table& table : {random_graphs_with_effects(20), random_differentiable_graphs(5)}) {
      for (const cases::Case& test : table) {
        EXPECT_TRUE(passes(compare(test, on_reference(test), run(test, *backend), backend->precision())));
      }
    }
  }
}

TEST_F(EveryGpu, CopiesMoreThanItsStagingBufferHolds) {
  const auto backend = open();
  std::vector<int32_t> numbers(9'000'001);
  std::iota(numbers.begin(), numbers.end(), 1);
  const Tensor tensor = backend->allocate({DType::kI32, {std::ssize(numbers)}});
  backend->write(tensor, numbers);
  EXPECT_TRUE(backend->read<int32_t>(tensor) == numbers);
}

TEST_F(EveryGpu, TheLastWriteWinsAndReusedMemoryIsZero) {
  const auto backend = open();
  const Tensor neighbour = backend->allocate(f32({3}));
  for (int round = 0; round < 3; ++round) {
    const Tensor tensor = backend->allocate(f32({3}));
    EXPECT_EQ(backend->read(tensor), std::vector<float>({0, 0, 0}));
    backend->write(tensor, std::vector<float>{1, 2, 3});
    backend->write(tensor, std::vector<float>{4, 5});
    EXPECT_EQ(backend->read(tensor), std::vector<float>({4, 5, 3}));
  }
  EXPECT_EQ(backend->read(neighbour), std::vector<float>({0, 0, 0}));
}

TEST_F(EveryGpu, ATensorMayOutliveItsBackend) {
  auto backend = open();
  const Tensor tensor = backend->allocate(f32({3}));
  backend->write(tensor, std::vector<float>{1, 2, 3});
  backend.reset();
}

}  // namespace
}  // namespace treadle::test
