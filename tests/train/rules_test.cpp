// The schedule, the defaults and Muon's iteration.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "backends/reference/reference_backend.h"
#include "train/defaults.h"
#include "train/orthogonalise.h"

namespace treadle::test {
namespace {

TEST(Schedule, WarmsUpOverItsStepsAndThenDecays) {
  const auto rate = [](Decay decay, int step) {
    return Schedule{2, decay, 4}.rate(step, (step - 1) / 100.0, step / 100.0);
  };
  EXPECT_DOUBLE_EQ(rate(Decay::kConstant, 1), 0.5);
  EXPECT_DOUBLE_EQ(rate(Decay::kConstant, 4), 2);
  EXPECT_DOUBLE_EQ(rate(Decay::kConstant, 100), 2);
  EXPECT_DOUBLE_EQ(rate(Decay::kLinear, 76), 0.5);
  EXPECT_DOUBLE_EQ(rate(Decay::kCosine, 51), 1);
  EXPECT_DOUBLE_EQ(rate(Decay::kWsd, 10), 2);
  EXPECT_THAT(rate(Decay::kWsd, 100), testing::AllOf(testing::Gt(0), testing::Lt(0.05)));
}

TEST(Schedule, GivesARunOfOneStepTheFullRate) { EXPECT_EQ(Schedule{2}.rate(1, 0, 1), 2); }

TEST(Defaults, GrowTheModelWithTheTimeAndSpendAllOfIt) {
  RunSize before;
  for (const double seconds : {10.0, 300.0, 1e4, 1e6}) {
    const RunSize size = default_size({.length = {.seconds = seconds}, .data_tokens = 1e12, .peak_operations = 1e12});
    EXPECT_GT(size.parameters, before.parameters);
    EXPECT_GT(size.tokens, before.tokens);
    EXPECT_THAT(6 * size.parameters * size.tokens / (seconds * 1e12),
                testing::AllOf(testing::Gt(0.3), testing::Lt(0.8)));
    before = size;
  }
}

TEST(Defaults, TakeEpochsForLittleDataAndTimeForMuch) {
  EXPECT_GT(default_length({.data_tokens = 1e5, .peak_operations = 3e11}).epochs, 1);
  EXPECT_EQ(default_length({.data_tokens = 1e10, .peak_operations = 3e11}).seconds, 30 * 60);
}

TEST(Defaults, HoldOutATenthAtMostAndLittleOfMuch) {
  EXPECT_EQ(default_held_out({.parameters = 5e5}, 1'000'000), 100'000);
  EXPECT_LT(default_held_out({.parameters = 1e8}, 1'000'000'000), 100'000);
  EXPECT_EQ(default_held_out({.parameters = 5e5}, 5), 0);
}

// Rows of a cosine transform are orthonormal, so scaling them sets the singular values.
TEST(Orthogonalise, BringsSingularValuesNearOneAndKeepsTheVectors) {
  constexpr int64_t kShort = 4;
  constexpr int64_t kLong = 16;
  const std::array<double, kShort> singular_values = {700, 300, 90, 20};
  const auto basis = [](int64_t i, int64_t j) {
    return std::sqrt(2.0 / kLong) * std::cos(std::numbers::pi * (i + 1) * (j + 0.5) / kLong);
  };
  for (const bool tall : {false, true}) {
    const auto index = [&](int64_t i, int64_t j) { return tall ? j * kShort + i : i * kLong + j; };
    std::vector<float> values(kShort * kLong);
    for (int64_t i = 0; i < kShort; ++i) {
      for (int64_t j = 0; j < kLong; ++j) values[index(i, j)] = static_cast<float>(singular_values.at(i) * basis(i, j));
    }
    Graph graph;
    const Shape shape = tall ? Shape{kLong, kShort} : Shape{kShort, kLong};
    const std::vector<double> found =
        evaluate_exactly(orthogonalise(graph.constant(HostTensor::from_floats(shape, values))));
    for (int64_t i = 0; i < kShort; ++i) {
      for (int64_t j = 0; j < kLong; ++j) EXPECT_NEAR(found[index(i, j)] / basis(i, j), 1, 0.45);
    }
  }
}

}  // namespace
}  // namespace treadle::test
