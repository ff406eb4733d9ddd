// Training a mixture of experts, and parameters that ask for their own treatment.
#include "layers/experts.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "backends/devices.h"
#include "ops/embedding.h"
#include "ops/pointwise.h"
#include "support/files.h"
#include "train/trainer.h"

namespace treadle::test {
namespace {

constexpr int64_t kWords = 256;
constexpr int64_t kWidth = 16;
constexpr int64_t kExperts = 8;
constexpr int64_t kHidden = 12;
constexpr int64_t kChosen = 2;

// One layer of experts on embeddings that have much in common, so a fresh router sends most tokens the same way.
struct Mixture final : Architecture {
  explicit Mixture(Routing routing, float balancing_loss = 0)
      : settings{.count = kExperts,
                 .chosen = kChosen,
                 .hidden_width = kHidden,
                 .routing = routing,
                 .balancing_loss = balancing_loss} {}

  Prediction forward(const Scope& scope, const Batch& batch) const override {
    const Start alike = start_each([](int64_t index, const Random& random) { return 1 + 0.5 * random.normal(index); });
    Value x = embedding(scope.parameter("words", {kWords, kWidth}, Role::kEmbedding, {alike, word_rate}), batch.tokens);
    scope.for_each_layer(1, [&](const Scope& layer, int64_t) { x = x + experts(layer, settings, batch, x); });
    return {x, scope.parameter("head", {kWords, kWidth}, Role::kHead)};
  }
  int64_t vocab_size() const override { return kWords; }
  int64_t context_length() const override { return kWords; }
  Json config() const override { return Json::object(); }
  std::string summary() const override { return "mixture"; }

  ExpertsConfig settings;
  float word_rate = 1;
};

// The first `count` words in order, in passes of `per_pass`.
std::vector<TokenBatch> words(int32_t count, int32_t per_pass = kWords, bool with_targets = true) {
  std::vector<TokenBatch> passes;
  for (int32_t word = 0; word < count; ++word) {
    TokenBatch& pass = word % per_pass == 0 ? passes.emplace_back(TokenBatch{.lengths = {0}}) : passes.back();
    pass.tokens.push_back(word);
    pass.targets.push_back(with_targets ? word * 7 % kWords : kIgnoredTarget);
    ++pass.lengths[0];
  }
  return passes;
}

class Training {
 public:
  Training(const Mixture& model, const OptimizerOptions& optimizer, int threads = 1,
           Recompute recompute = Recompute::kCheap)
      : backend_(open_device({.device = "cpu", .threads = threads, .precision = Precision::kF32})),
        trainer_(*backend_, model, {kWords, optimizer, recompute}) {
    trainer_.parameters().start_from({}, Random(1));
  }

  StepResult steps(int count, double rate, const std::vector<TokenBatch>& passes = words(kWords)) {
    StepResult last;
    while (count-- > 0) last = trainer_.step(passes, ++step_, rate);
    return last;
  }

  std::map<std::string, std::vector<float>> state() const {
    std::map<std::string, std::vector<float>> values;
    for (const auto& [name, tensor] : trainer_.state()) values[name] = backend_->read(tensor);
    return values;
  }
  std::vector<float> operator[](const std::string& name) const { return state().at(name); }

  void resume(const Training& other) {
    for (const auto& [name, tensor] : trainer_.state()) backend_->write(tensor, other[name]);
    step_ = other.step_;
  }

 private:
  std::unique_ptr<Backend> backend_;
  Trainer trainer_;
  int64_t step_ = 0;
};

// One step of it at rate 1 subtracts the gradient itself.
const OptimizerOptions kBareSgd = {.kind = OptimizerKind::kSgd, .momentum = 0, .weight_decay = 0, .clip = 0};

std::vector<float> minus(std::vector<float> a, const std::vector<float>& b) {
  std::ranges::transform(a, b, a.begin(), std::minus());
  return a;
}

double length(std::span<const float> x) { return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0)); }

TEST(Balancing, TheBiasAloneEvensOutASkewedRouter) {
  Training training(Mixture(Routing::kBiasedSigmoid), kBareSgd);
  EXPECT_GT(training.steps(1, 0).experts->busiest, 2.5);
  const ExpertLoad load = *training.steps(400, 0).experts;
  EXPECT_LT(load.busiest, 1.2);
  EXPECT_EQ(load.idle, 0);
}

TEST(Balancing, TheLossEvensOutASkewedRouter) {
  const auto busiest = [](float weight) {
    return Training(Mixture(Routing::kSoftmax, weight), {}).steps(60, 0.003).experts->busiest;
  };
  EXPECT_GT(busiest(0), 2);
  EXPECT_LT(busiest(0.1), 1.5);
}

TEST(Balancing, CountsEveryPassAndNoPaddingAndMovesTheBiasOnce) {
  Training training(Mixture(Routing::kBiasedSigmoid), {});
  const ExpertLoad report = *training.steps(1, 0.01, words(20, 7)).experts;
  const std::vector<float> load = training["load.0.gate"];
  constexpr float kEven = 20.0F * kChosen / kExperts;
  EXPECT_EQ(std::accumulate(load.begin(), load.end(), 0.0), 20 * kChosen);
  EXPECT_FLOAT_EQ(report.busiest, std::ranges::max(load) / kEven);
  EXPECT_EQ(report.idle, std::ranges::count(load, 0));
  for (size_t i = 0; const float bias : training["weight.0.gate.e_score_correction_bias"]) {
    EXPECT_EQ(bias, load[i] == kEven ? 0 : load[i] < kEven ? 0.001F : -0.001F);
    ++i;
  }
}

// With no targets, the balancing loss is all that moves the router.
TEST(Balancing, FollowsTheGradientOfTheSwitchLossAndLeavesItOutOfTheReportedOne) {
  constexpr int kTokens = 50;
  constexpr float kWeight = 0.5;
  Training training(Mixture(Routing::kSoftmax, kWeight), kBareSgd);
  training.steps(1, 0, words(kTokens));
  const std::vector<float> x = training["weight.words"];
  const std::vector<float> load = training["load.0.gate"];
  const std::vector<float> router = training["weight.0.gate.weight"];
  const auto switch_loss = [&](size_t moved, double by) {
    std::vector<double> weights(router.begin(), router.end());
    weights[moved] += by;
    double loss = 0;
    for (int64_t token = 0; token < kTokens; ++token) {
      double sum = 0;
      double weighted = 0;
      for (int64_t expert = 0; expert < kExperts; ++expert) {
        const float* own = &x[token * kWidth];
        const double odds = std::exp(std::inner_product(own, own + kWidth, &weights[expert * kWidth], 0.0));
        sum += odds;
        weighted += odds * load[expert] / (kTokens * kChosen);
      }
      loss += kWeight * kExperts * weighted / sum / kTokens;
    }
    return loss;
  };
  EXPECT_EQ(training.steps(1, 1, words(kTokens, 20, false)).loss, 0);
  const std::vector<float> gradient = minus(router, training["weight.0.gate.weight"]);
  EXPECT_GT(length(gradient), 0.1);
  for (size_t i = 0; i < gradient.size(); ++i) {
    EXPECT_NEAR(gradient[i], (switch_loss(i, 1e-5) - switch_loss(i, -1e-5)) / 2e-5, 1e-6);
  }
}

class EveryRouting : public testing::TestWithParam<Routing> {
 protected:
  Mixture model{GetParam(), 0.1};
};

TEST_P(EveryRouting, TrainsAlikeHoweverAStepIsCutIntoPasses) {
  Training whole(model, kBareSgd);
  Training cut(model, kBareSgd);
  EXPECT_EQ(whole.steps(4, 0.3).experts, cut.steps(4, 0.3, words(kWords, 100)).experts);
  for (const auto& [name, values] : whole.state()) {
    EXPECT_THAT(cut[name], testing::Pointwise(testing::FloatNear(1e-6), values)) << name;
  }
}

TEST_P(EveryRouting, ResumesToTheSameBitsWithAnyThreadsAndRecomputation) {
  Training first(model, {}, 1, Recompute::kNothing);
  first.steps(3, 0.01);
  Training second(model, {}, 5, Recompute::kLayers);
  second.resume(first);
  first.steps(3, 0.01);
  second.steps(3, 0.01);
  EXPECT_EQ(second.state(), first.state());
}

TEST_P(EveryRouting, LearnsABatchByHeart) { EXPECT_LT(Training(model, {}).steps(150, 0.03, words(40)).loss, 0.1); }

INSTANTIATE_TEST_SUITE_P(Kinds, EveryRouting, testing::Values(Routing::kSoftmax, Routing::kBiasedSigmoid),
                         [](const auto& kind) { return kind.param == Routing::kSoftmax ? "softmax" : "sigmoid"; });

TEST(Experts, CountOnlyTheOperationsOfChosenExperts) {
  const auto operations = [](int64_t chosen) {
    Mixture model(Routing::kSoftmax);
    model.settings.chosen = chosen;
    return Training(model, kBareSgd).steps(1, 0, words(10)).operations;
  };
  EXPECT_EQ(operations(3) - operations(2), 10 * 6 * 3 * kWidth * kHidden);
}

// Orthogonalised as one matrix, a rarely chosen expert would get only its small share of the step.
TEST(Experts, EachGetAWholeMuonStep) {
  Mixture model(Routing::kSoftmax);
  model.settings.count = model.settings.chosen = 64;  // Enough for the update to take several programs.
  Training training(model, {.weight_decay = 0});
  const std::string name = "weight.0.experts.up_proj.weight";
  const std::vector<float> before = training[name];
  training.steps(1, 1);
  const std::vector<float> step = minus(before, training[name]);
  constexpr int64_t kSize = kWidth * kHidden;
  for (int64_t expert = 0; expert < model.settings.count; ++expert) {
    EXPECT_NEAR(length(std::span(step).subspan(expert * kSize, kSize)) / std::sqrt(kSize), 0.2, 0.05);
  }
}

TEST(Treatments, ARateScalesTheStep) {
  for (const OptimizerKind kind : {OptimizerKind::kAdamW, OptimizerKind::kMuon, OptimizerKind::kSgd}) {
    const auto moved = [&](float rate) {
      Mixture model(Routing::kSoftmax);
      model.word_rate = rate;
      Training training(model, {kind});
      const std::vector<float> before = training["weight.words"];
      training.steps(1, 0.1);
      return length(minus(before, training["weight.words"]));
    };
    EXPECT_NEAR(moved(3) / moved(1), 3, 1e-3);
    EXPECT_EQ(moved(0), 0);
  }
}

TEST(Treatments, AFrozenParameterHasNoMomentsAndARouterHasAdamWsWithoutDecay) {
  Training training(Mixture(Routing::kBiasedSigmoid), {});
  const auto before = training.state();
  EXPECT_FALSE(before.contains("mean.0.gate.e_score_correction_bias"));
  EXPECT_TRUE(before.contains("variance.0.gate.weight"));
  training.steps(1, 0.1, words(10, 10, false));
  EXPECT_EQ(training["weight.0.gate.weight"], before.at("weight.0.gate.weight"));
  EXPECT_NE(training["weight.head"], before.at("weight.head"));
}

}  // namespace
}  // namespace treadle::test
