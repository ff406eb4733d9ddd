#include "train/trainer.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "backends/devices.h"
#include "models/model.h"
#include "support/files.h"

namespace treadle::test {
namespace {

constexpr int64_t kVocabulary = 50;

std::shared_ptr<const Architecture> small_llama(int64_t layers = 2) {
  return make_architecture({{"model_type", "llama"},
                            {"vocab_size", kVocabulary},
                            {"hidden_size", 24},
                            {"intermediate_size", 40},
                            {"num_hidden_layers", layers},
                            {"num_attention_heads", 4},
                            {"num_key_value_heads", 2}},
                           "the test");
}

// A sequence whose last `targets` tokens have one.
TokenBatch sequence(int32_t length, int32_t targets) {
  const Random random(length);
  TokenBatch batch{.lengths = {length}};
  for (int32_t i = 0; i < length; ++i) {
    batch.tokens.push_back(static_cast<Token>(random.below(kVocabulary, i)));
    batch.targets.push_back(i < length - targets ? kIgnoredTarget
                                                 : static_cast<Token>(random.below(kVocabulary, i + 1)));
  }
  return batch;
}

std::vector<TokenBatch> in_passes(const std::vector<TokenBatch>& sequences, size_t per_pass) {
  std::vector<TokenBatch> passes;
  for (size_t i = 0; i < sequences.size(); ++i) {
    TokenBatch& pass = i % per_pass == 0 ? passes.emplace_back() : passes.back();
    pass.tokens.insert(pass.tokens.end(), sequences[i].tokens.begin(), sequences[i].tokens.end());
    pass.targets.insert(pass.targets.end(), sequences[i].targets.begin(), sequences[i].targets.end());
    pass.lengths.push_back(sequences[i].lengths[0]);
  }
  return passes;
}

struct Trained {
  StepResult last;
  std::vector<float> weights;
};

Trained train(const DeviceOptions& device, const TrainerOptions& options, const std::vector<TokenBatch>& passes,
              int steps, double rate) {
  const auto backend = open_device(device);
  const auto architecture = small_llama();
  Trainer trainer(*backend, *architecture, options);
  trainer.parameters().start_from(random_weights(*architecture, 1), Random(0));
  StepResult last;
  for (int step = 1; step <= steps; ++step) last = trainer.step(passes, step, rate);
  return {last, backend->read(trainer.parameters().weights().blocks.at(0).whole)};
}

auto IsNear(const std::vector<float>& expected, float tolerance) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

const DeviceOptions kExactCpu = {.device = "cpu", .precision = Precision::kF32};
// One step of it at rate 1 subtracts the gradient itself.
const OptimizerOptions kPlainSgd = {.kind = OptimizerKind::kSgd, .weight_decay = 0, .clip = 0};

// One sequence a pass is also each sequence alone, so this shows that packed ones cannot see each other.
TEST(Trainer, GivesOneGradientAndLossHoweverAStepIsCutIntoPasses) {
  const std::vector sequences = {sequence(9, 1), sequence(5, 5), sequence(70, 50), sequence(200, 200)};
  const Trained whole = train(kExactCpu, {300, kPlainSgd}, in_passes(sequences, 4), 1, 1);
  EXPECT_GT(whole.last.gradient_norm, 0.1);
  for (const size_t per_pass : {1, 2, 3}) {
    const Trained cut = train(kExactCpu, {300, kPlainSgd}, in_passes(sequences, per_pass), 1, 1);
    EXPECT_NEAR(cut.last.loss, whole.last.loss, 1e-6);
    EXPECT_NEAR(cut.last.gradient_norm, whole.last.gradient_norm, 1e-5);
    EXPECT_THAT(cut.weights, IsNear(whole.weights, 1e-6));
  }
}

TEST(Trainer, LearnsNothingFromIgnoredTargets) {
  const std::vector passes = {sequence(20, 0)};
  const Trained after = train(kExactCpu, {32, kPlainSgd}, passes, 1, 1);
  EXPECT_EQ(after.last.loss, 0);
  EXPECT_EQ(after.weights, train(kExactCpu, {32, kPlainSgd}, passes, 0, 1).weights);
}

TEST(Trainer, ClipsTheWholeGradientToItsLimit) {
  const std::vector passes = {sequence(20, 20)};
  OptimizerOptions clipped = kPlainSgd;
  clipped.clip = 0.01;
  const Trained before = train(kExactCpu, {32, clipped}, passes, 0, 1);
  const Trained after = train(kExactCpu, {32, clipped}, passes, 1, 1);
  double squares = 0;
  for (size_t i = 0; i < before.weights.size(); ++i) squares += std::pow(after.weights[i] - before.weights[i], 2);
  EXPECT_GT(after.last.gradient_norm, 1);
  EXPECT_NEAR(std::sqrt(squares), 0.01, 1e-6);
}

TEST(Trainer, GivesTheSameBitsWithAnyRecomputationAndThreads) {
  const std::vector passes = in_passes({sequence(70, 70), sequence(33, 30)}, 2);
  const Trained kept = train({.threads = 1}, {128, {}, Recompute::kNothing}, passes, 3, 0.01);
  EXPECT_EQ(train({.threads = 2}, {128, {}, Recompute::kCheap}, passes, 3, 0.01).weights, kept.weights);
  EXPECT_EQ(train({.threads = 5}, {128, {}, Recompute::kLayers}, passes, 3, 0.01).weights, kept.weights);
}

TEST(Trainer, TakesLessMemoryWhenItRecomputes) {
  const auto backend = open_device({.threads = 1});
  const auto architecture = small_llama(16);
  const auto bytes = [&](Recompute policy) {
    return Trainer(*backend, *architecture, {8192, {}, policy}).memory_bytes();
  };
  EXPECT_LT(bytes(Recompute::kCheap), bytes(Recompute::kNothing) * 0.85);
  EXPECT_LT(bytes(Recompute::kLayers), bytes(Recompute::kNothing) * 0.3);
}

class EveryOptimizer : public testing::TestWithParam<OptimizerKind> {};

TEST_P(EveryOptimizer, LearnsABatchByHeart) {
  const double rate = GetParam() == OptimizerKind::kSgd ? 0.1 : 0.02;
  EXPECT_LT(train({}, {32, {GetParam()}}, {sequence(30, 30)}, 100, rate).last.loss, 0.1);
}

TEST_P(EveryOptimizer, FollowsTheReferenceOnTheCpu) {
  const std::vector passes = {sequence(30, 30)};
  const Trained expected = train({.device = "reference"}, {32, {GetParam()}}, passes, 5, 0.01);
  EXPECT_NEAR(train(kExactCpu, {32, {GetParam()}}, passes, 5, 0.01).last.loss, expected.last.loss, 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Kinds, EveryOptimizer,
                         testing::Values(OptimizerKind::kAdamW, OptimizerKind::kMuon, OptimizerKind::kSgd),
                         [](const auto& kind) { return std::string(format_as(kind.param)); });

}  // namespace
}  // namespace treadle::test
