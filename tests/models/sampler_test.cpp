#include "generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "backends/reference/reference_backend.h"
#include "generate/budget.h"
#include "generate/chooser.h"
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

TEST(Sampler, KeepsWhatSortingWouldInALargeVocabulary) {
  std::vector<float> logits(1003);
  for (size_t i = 0; i < logits.size(); ++i) logits[i] = std::round(8 * Random(1).normal(i)) / 4;  // With ties.
  logits.back() = std::ranges::max(logits);
  std::vector<Token> sorted(logits.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, std::greater(), [&](Token token) { return logits[token]; });
  const auto drawn = [&](const SamplingOptions& options) {
    Sampler sampler(options);
    std::set<Token> tokens;
    for (int draw = 0; draw < 3000; ++draw) tokens.insert(sampler.sample(logits));
    return tokens;
  };
  EXPECT_EQ(drawn({.temperature = 0}), std::set{sorted[0]});
  EXPECT_EQ(drawn({.top_k = 40}), std::set(sorted.begin(), sorted.begin() + 40));
  for (const double top_p : {0.1, 0.5, 0.7}) {
    double missing = 0;
    for (const float logit : logits) missing += top_p * std::exp(logit);
    std::set<Token> kept;
    for (const Token token : sorted) {
      if (missing > 0) kept.insert(token);
      missing -= std::exp(logits[token]);
    }
    EXPECT_EQ(drawn({.top_p = top_p}), kept) << top_p;
  }
}

TEST(Penalties, LowerTheTokensInTheWindow) {
  const std::vector<float> logits = {4, 4, -4, 4};
  const auto penalized = [&](const PenaltyOptions& options) {
    Penalties penalties(options, std::vector<Token>{0, 1, 9, 2});  // 9 has no logit.
    penalties.add(1);
    const std::span<const float> result = penalties.apply(logits);
    return std::vector(result.begin(), result.end());
  };
  using testing::ElementsAre;
  EXPECT_EQ(penalized({}), logits);
  EXPECT_EQ(penalized({.window = 0, .repeat = 2, .presence = 1}), logits);
  EXPECT_THAT(penalized({.window = 4, .repeat = 2}), ElementsAre(4, 2, -8, 4));
  EXPECT_THAT(penalized({.window = -1, .presence = 1}), ElementsAre(3, 3, -5, 4));
  EXPECT_THAT(penalized({.window = 3, .frequency = 1}), ElementsAre(4, 3, -5, 4));
  EXPECT_THAT(penalized({.repeat = 2, .presence = 0.5, .frequency = 1}), ElementsAre(0.5, -0.5, -9.5, 4));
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
  std::vector<float> many(100);
  many[50] = std::nanf("");
  EXPECT_THAT([&] { Sampler({}).sample(many); }, FailsWith("not finite"));
}

// The table holds every device to the operation that this runs.
std::vector<Token> choose_for_copies(const std::vector<float>& row, const std::vector<Choice>& choices,
                                     bool on_device) {
  const auto backend = make_reference_backend();
  const Tensor logits = backend->allocate(f32({bucket_for(std::ssize(choices)), std::ssize(row)}));
  for (int64_t i = 0; i < std::ssize(choices); ++i)
    backend->write(logits.slice(i * std::ssize(row), {std::ssize(row)}), row);
  return Chooser(*backend, logits, on_device).choose(choices);
}

TEST(Chooser, DrawsFromOneDistributionOnTheHostAndOnADevice) {
  constexpr int kDraws = 30'000;
  const std::vector<float> logits = {1, 2.5, -kInfinity, 0, 2, -1, 2, 0.5, -3, 1.5, 99};  // The last is padding.
  Penalties penalties({.repeat = 1.5, .presence = 0.2, .frequency = 0.1}, std::vector<Token>{1, 5, 1, 10, 77});
  for (const SamplingOptions& options : std::vector<SamplingOptions>{
           {}, {.temperature = 0}, {.temperature = 3, .top_k = 4}, {.top_p = 0.7}, {.min_p = 0.3}, {2, 8, 0.9, 0.3}}) {
    const auto shares = [&](bool on_device) {
      Sampler sampler(options);
      std::vector<double> found(logits.size());
      const std::vector<Choice> choices(kDraws, {&sampler, &penalties, 10});
      for (const Token token : choose_for_copies(logits, choices, on_device)) found[token] += 1.0 / kDraws;
      return found;
    };
    EXPECT_THAT(shares(true), IsNear(shares(false)));
  }
}

TEST(Chooser, RefusesLogitsThatAreNotNumbers) {
  Sampler sampler({});
  for (const bool on_device : {false, true}) {
    EXPECT_THAT(([&] { choose_for_copies({1, std::nanf("")}, {{&sampler}}, on_device); }), FailsWith("not finite"));
  }
}

}  // namespace
}  // namespace treadle::test
