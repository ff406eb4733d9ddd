#include "core/random.h"

#include <gtest/gtest.h>

#include <array>
#include <set>

namespace treadle::test {
namespace {

// Each tolerance is five standard errors of a mean of this many draws.
constexpr int kDraws = 200'000;
double tolerance(double variance) { return 5 * std::sqrt(variance / kDraws); }

TEST(Random, SeedsStreamsAndIndicesNeverCoincide) {
  std::set<uint64_t> values;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Random root(seed);
    for (const Random random : {root, root.stream(0), root.stream(1), root.stream("ab"), root.stream("ba")}) {
      for (uint64_t index = 0; index < 100; ++index) values.insert(random.bits(index));
    }
  }
  EXPECT_EQ(values.size(), 10 * 5 * 100);
}

TEST(Random, UniformValuesAreEvenAndUncorrelated) {
  const Random random(1);
  double sum = 0;
  double products = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double value = random.uniform(i);
    ASSERT_TRUE(value >= 0 && value < 1);
    sum += value;
    products += (value - 0.5) * (random.uniform(i + 1) - 0.5);
  }
  EXPECT_NEAR(sum / kDraws, 0.5, tolerance(1.0 / 12));
  EXPECT_NEAR(products / kDraws, 0, tolerance(1.0 / 144));
}

TEST(Random, EveryValueBelowABoundIsEquallyLikely) {
  std::array<double, 7> shares{};
  for (int i = 0; i < kDraws; ++i) shares.at(Random(2).below(7, i)) += 1.0 / kDraws;
  for (const double share : shares) EXPECT_NEAR(share, 1.0 / 7, tolerance(6.0 / 49));
}

TEST(Random, NormalValuesHaveAGaussiansMoments) {
  const auto moment = [](int power) {
    double sum = 0;
    for (int i = 0; i < kDraws; ++i) sum += std::pow(Random(3).normal(i), power);
    return sum / kDraws;
  };
  EXPECT_NEAR(moment(1), 0, tolerance(1));
  EXPECT_NEAR(moment(2), 1, tolerance(2));
  EXPECT_NEAR(moment(4), 3, tolerance(96));
}

}  // namespace
}  // namespace treadle::test
