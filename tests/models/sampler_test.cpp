#include "generate/sampler.h"

#include <cmath>
#include <limits>

#include "support/files.h"

namespace treadle::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// How often each token is drawn, when the model gives the probabilities 0.1, 0.4, 0, 0.2 and 0.3.
std::vector<double> frequencies(const SamplingOptions& options) {
  constexpr int kDraws = 20'000;
  const std::vector<float> logits = {std::log(1.0F), std::log(4.0F), -kInfinity, std::log(2.0F), std::log(3.0F)};
  Sampler sampler(options);
  std::vector<double> shares(logits.size());
  for (int draw = 0; draw < kDraws; ++draw) shares[sampler.sample(logits)] += 1.0 / kDraws;
  return shares;
}

// Four standard deviations.
auto IsNear(const std::vector<double>& shares) { return testing::Pointwise(testing::DoubleNear(0.014), shares); }

TEST(Sampler, FollowsTheDistributionAtEachTemperature) {
  EXPECT_THAT(frequencies({}), IsNear({0.1, 0.4, 0, 0.2, 0.3}));
  EXPECT_THAT(frequencies({.temperature = 0.5}), IsNear({1 / 30.0, 16 / 30.0, 0, 4 / 30.0, 9 / 30.0}));
  EXPECT_THAT(frequencies({.temperature = 1e-300}), IsNear({0, 1, 0, 0, 0}));
  EXPECT_THAT(frequencies({.temperature = 0}), IsNear({0, 1, 0, 0, 0}));
}

TEST(Sampler, EachFilterKeepsTheLikeliestTokens) {
  const std::vector<double> top_two = {0, 4 / 7.0, 0, 0, 3 / 7.0};
  EXPECT_THAT(frequencies({.top_k = 2}), IsNear(top_two));
  EXPECT_THAT(frequencies({.top_p = 0.6}), IsNear(top_two));
  EXPECT_THAT(frequencies({.min_p = 0.6}), IsNear(top_two));
  EXPECT_THAT(frequencies({.top_k = 3, .top_p = 0.75}), IsNear(top_two));  // Of what top-k left.
  EXPECT_THAT(frequencies({.top_p = 0}), IsNear({0, 1, 0, 0, 0}));
  EXPECT_THAT(frequencies({.min_p = 1}), IsNear({0, 1, 0, 0, 0}));
}

TEST(Sampler, DependsOnlyOnItsSeed) {
  EXPECT_EQ(frequencies({.seed = 1}), frequencies({.seed = 1}));
  EXPECT_NE(frequencies({.seed = 1}), frequencies({.seed = 2}));
}

TEST(Sampler, RefusesLogitsThatAreNotNumbers) {
  for (const std::vector<float>& logits :
       {std::vector{std::nanf(""), 1.0F}, {1.0F, std::nanf("")}, {1.0F, kInfinity}, {-kInfinity, -kInfinity}}) {
    EXPECT_THAT([&] { Sampler({.temperature = 0}).sample(logits); }, FailsWith("not finite"));
  }
}

}  // namespace
}  // namespace treadle::test
