// A model on several devices is the model on one.
#include <set>

#include "backends/automatic.h"
#include "backends/device_set.h"
#include "backends/selftest/table.h"
#include "core/arithmetic.h"
#include "generate/scorer.h"
#include "models/logits.h"
#include "models/tiny_configs.h"
#include "ops/pointwise.h"
#include "split/limited_device.h"
#include "split/small_runs.h"

namespace treadle::test {
namespace {

std::unique_ptr<Backend> open_cpu(Precision precision = Precision::kF32) {
  return open_device({.device = "cpu", .threads = 1, .precision = precision, .profile = true});
}

class TwoDevices : public testing::Test {
 protected:
  static std::unique_ptr<Backend> halves(const Model& model, Backend& first, Backend& second) {
    const Outline outline(*model.architecture);
    return make_split_backend({{&first, outline.layers / 2}, {&second, outline.layers / 2}}, outline.tied_head);
  }

  std::unique_ptr<Backend> cpu = open_cpu();
  std::unique_ptr<Backend> reference = make_reference_backend();
};

// Prefill, decoding, a fork and a restored snapshot.
Floats session_logits(Backend& backend, const Model& model) {
  const std::vector<Token> text = random_tokens(72, 1);
  const std::span<const Token> tokens = text;
  Session session(backend, *model.architecture, bind_weights(model.weights), {72, 3, 40, 40});
  Floats logits = feed(session, tokens.first(70));
  session.fork(0, 1);
  session.restore(2, session.snapshot(0));
  for (const int64_t position : {70, 71}) {
    const std::span next = tokens.subspan(position, 1);
    append(logits, session.run(std::vector<Feed>{{next, 0}, {next, 1}, {next, 2}}));
  }
  return logits;
}

class EverySplitArchitecture : public TwoDevices, public testing::WithParamInterface<TinyConfig> {
 protected:
  std::unique_ptr<Backend> other_cpu = open_cpu();
  Model model = model_with(GetParam().members);
  std::array<std::unique_ptr<Backend>, 2> splits = {halves(model, *cpu, *reference), halves(model, *reference, *cpu)};
};

INSTANTIATE_TEST_SUITE_P(Models, EverySplitArchitecture, testing::ValuesIn(tiny_configs()),
                         [](const auto& info) { return info.param.name; });

TEST_P(EverySplitArchitecture, GivesTheLogitsAndLossesOfOneDevice) {
  const auto losses = [&](Backend& backend) {
    return Scorer(backend, *model.architecture, bind_weights(model.weights))
        .losses({random_tokens(20, 1), random_tokens(20, 2), {3, 17}});
  };
  const Floats logits = session_logits(*cpu, model);
  for (const auto& split : splits) {
    EXPECT_THAT(session_logits(*split, model), IsClose(logits));
    EXPECT_THAT(losses(*split), IsClose(losses(*cpu)));
  }
}

TEST_P(EverySplitArchitecture, GivesTheGradientsOfOneDevice) {
  // The delta rule magnifies float32's rounding beyond this bound, so there both devices round alike.
  if (GetParam().name.starts_with("kimi") || GetParam().name.starts_with("qwen3_5")) {
    splits = {halves(model, *cpu, *other_cpu), halves(model, *other_cpu, *cpu)};
  }
  const TrainedModel expected = train_briefly(*cpu, model, {.optimizer = kPlainSgd}, 1, 0.1);
  expect_same_training(train_briefly(*splits[0], model, {0, kPlainSgd, Recompute::kCheap}, 1, 0.1), expected);
  expect_same_training(train_briefly(*splits[1], model, {0, kPlainSgd, Recompute::kLayers}, 1, 0.1), expected);
}

TEST_P(EverySplitArchitecture, TrainsAsOnOneDevice) {
  const StepResult expected = train_briefly(*cpu, model, {}, 4, 0.01).last;
  const StepResult found = train_briefly(*splits[0], model, {}, 4, 0.01).last;
  EXPECT_NEAR(found.loss, expected.loss, 1e-3);
  EXPECT_NEAR(found.gradient_norm, expected.gradient_norm, 1e-2 * expected.gradient_norm);
}

TEST_F(TwoDevices, EachKeepsItsCachesAtItsOwnPrecision) {
  const Model model = four_layer_llama();
  const std::unique_ptr<Backend> rounding = open_cpu(Precision::kInt16);
  const std::unique_ptr<Backend> split = halves(model, *reference, *rounding);
  EXPECT_EQ(Outline(*model.architecture).cache_bytes_per_token(*split), 2 * 2 * 24 * (4 + 2));
  EXPECT_THAT(session_logits(*split, model),
              testing::Pointwise(testing::FloatNear(2e-2F), session_logits(*cpu, model)));
}

// How many, and their bytes.
std::pair<int64_t, double> copies_of(const Backend& split) {
  const KernelProfile last = split.profile().back();
  EXPECT_EQ(last.kernel, "copy between devices");
  return {last.calls, last.bytes};
}

constexpr double kActivationBytes = 24 * 4;  // Of a token, as the next three.
constexpr double kTurnBytes = 8 * 4;
constexpr double kIdBytes = 4;
constexpr double kSequenceBytes = 16;

TEST_F(TwoDevices, DecodingCopiesOnlyWhatCrossesTheBorder) {
  const auto copies_for_a_token = [&](bool tied_head) {
    const Model model = four_layer_llama(tied_head);
    const std::unique_ptr<Backend> split = halves(model, *reference, *cpu);
    Session session(*split, *model.architecture, bind_weights(model.weights), {64});
    feed(session, random_tokens(1, 1));
    return copies_of(*split);
  };
  // The token, its position, its sequence and its page go to the first device. The stream and the turns come back.
  EXPECT_EQ(copies_for_a_token(false),
            std::pair(int64_t{6}, 3 * kIdBytes + kSequenceBytes + kActivationBytes + kTurnBytes));
  // The lookup and the turns stay with the head, so the stream goes both ways.
  EXPECT_EQ(copies_for_a_token(true),
            std::pair(int64_t{5}, kIdBytes + kSequenceBytes + 2 * kActivationBytes + kTurnBytes));
}

TEST_F(TwoDevices, TrainingCopiesNoWeightAndNoGradientOfOne) {
  for (const Recompute recompute : {Recompute::kCheap, Recompute::kLayers}) {
    const auto copies_for_a_step = [&](bool tied_head) {
      const Model model = four_layer_llama(tied_head);
      const std::unique_ptr<Backend> split = halves(model, *reference, *cpu);
      train_briefly(*split, model, {0, kPlainSgd, recompute}, 1, 0.1);
      return copies_of(*split);
    };
    // The stream's gradient returns the way that it came. The update copies a sum of squares, the rate and the scale.
    constexpr double kBoth = kPassTokens * (kSequenceBytes + kTurnBytes) + 3 * 4;
    EXPECT_EQ(copies_for_a_step(false), std::pair(int64_t{9}, kBoth + kPassTokens * 2 * (kIdBytes + kActivationBytes)));
    EXPECT_EQ(copies_for_a_step(true), std::pair(int64_t{9}, kBoth + kPassTokens * 4 * kActivationBytes));
  }
}

TEST_F(TwoDevices, ATensorIsCopiedAgainOnlyAfterItChanges) {
  const std::unique_ptr<Backend> split = make_split_backend({{reference.get(), 1}, {cpu.get(), 1}}, false);
  const Tensor counter = split->allocate_for(1, f32({2}));
  const Tensor total = split->allocate_for(0, f32({2}));
  split->write(counter, Floats{1, 2});
  Graph graph;
  accumulate(graph.tensor(total), graph.tensor(counter));
  accumulate(graph.tensor(total), graph.tensor(counter));
  fill(graph.tensor(counter.slice(1, {1})), 10);
  accumulate(graph.tensor(total), graph.tensor(counter));
  split->compile(std::move(graph))->run();
  EXPECT_EQ(split->read(total), (Floats{3, 14}));
  EXPECT_EQ(copies_of(*split).first, 2);
}

TEST_F(TwoDevices, ParametersAndActivationsSpanSmallBuffers) {
  const Model model = four_layer_llama();
  const int64_t table_bytes = 257 * 24 * 4;
  const TrainedModel expected = train_briefly(*reference, model, {.optimizer = kPlainSgd}, 2, 0.1);
  LimitedDevice small(1 << 30, round_up(table_bytes, 256));
  EXPECT_GT(Parameters(small, *model.architecture).weights().blocks.size(), 4);
  expect_same_training(train_briefly(small, model, {.optimizer = kPlainSgd}, 2, 0.1), expected);
  expect_same_training(train_briefly(*halves(model, small, *cpu), model, {.optimizer = kPlainSgd}, 2, 0.1), expected);

  LimitedDevice smaller(1 << 30, table_bytes / 2);
  EXPECT_THAT([&] { Parameters(smaller, *model.architecture); }, FailsWith("embed_tokens.weight takes"));
}

std::vector<int> layers_of(const Shares& shares) {
  std::vector<int> layers(shares.size());
  std::ranges::transform(shares, layers.begin(), &Share::layers);
  return layers;
}

TEST(Fitting, SharesFollowFreeMemoryAndLeaveNoDeviceOut) {
  LimitedDevice tiny(1);
  LimitedDevice small(100);
  LimitedDevice large(300);
  EXPECT_EQ(layers_of(share_by_memory(std::array<Backend*, 2>{&small, &large}, 32)), (std::vector{8, 24}));
  EXPECT_EQ(layers_of(share_by_memory(std::array<Backend*, 2>{&tiny, &large}, 3)), (std::vector{1, 2}));
  EXPECT_EQ(layers_of(share_by_memory(std::array<Backend*, 2>{&small, &large}, 1)), (std::vector{0, 1}));
}

TEST_F(TwoDevices, MoreMemoryTakesMoreLayersAndTheyFit) {
  const Model model = four_layer_llama();
  const auto train = [&](Backend& backend) {
    train_briefly(backend, model, {.recompute = Recompute::kLayers}, 1, 0.1);
  };
  const Workload workload{4, false, {train}};
  std::vector<int> taken;
  for (int64_t memory = 200'000; memory < 1'200'000; memory += 20'000) {
    LimitedDevice gpu(memory);
    const Shares shares = fill_devices(*cpu, std::array<Backend*, 1>{&gpu}, workload);
    if (!taken.empty() && taken.back() == shares[1].layers) continue;
    taken.push_back(shares[1].layers);
    EXPECT_NO_THROW(train(*make_split_backend(shares, false)));
    EXPECT_EQ(fits({{&gpu, 4}}, workload), taken.back() == 4);
  }
  EXPECT_EQ(taken, (std::vector{0, 1, 2, 3, 4}));
}

TEST_F(TwoDevices, MemoryIsCheckedOnEachDevice) {
  const Model model = four_layer_llama();
  LimitedDevice gpu(100'000);
  const std::unique_ptr<Backend> split = halves(model, gpu, *cpu);
  EXPECT_THAT([&] { train_briefly(*split, model, {}, 1, 0.1); }, FailsWith("limited has"));
  EXPECT_THAT([&] { Session(*split, *model.architecture, bind_weights(model.weights), {1000}); },
              FailsWith("the context needs 393 kB of memory, but limited has"));
}

TEST(DeviceSet, GivesTheLastLayersToTheNamedDevices) {
  const auto placed = [](const std::string& names, std::optional<int64_t> gpu_layers) {
    DeviceSet devices({{.device = names, .threads = 1}, gpu_layers});
    const Backend& backend = devices.place({.layers = 4});
    std::string initials;
    for (const int layer : {kBeforeLayers, 0, 1, 2, 3, kNoLayer}) initials += backend.device_for(layer).id()[0];
    return initials;
  };
  EXPECT_EQ(placed("reference,cpu", {}), "rrrccc");
  EXPECT_EQ(placed("reference", 1), "ccccrr");
  EXPECT_EQ(placed("reference,cpu", 3), "ccrrrr");
  EXPECT_EQ(placed("reference", 99), "rrrrrr");
  EXPECT_EQ(placed("reference", 0), "cccccc");
}

TEST(DeviceSet, GivesAPrecisionToTheDevicesThatHaveIt) {
  DeviceRequest request{{.device = "cpu,reference", .threads = 1, .precision = Precision::kBF16}};
  EXPECT_EQ(DeviceSet(request).devices()[0]->precision(), Precision::kBF16);
  request.precision = Precision::kF16;
  EXPECT_THAT([&] { DeviceSet{request}; }, FailsWith("not f16"));
  request.preferred_precision = std::exchange(request.precision, {});
  EXPECT_NO_THROW(DeviceSet{request});
}

TEST_F(TwoDevices, TheQuickCheckReachesEveryOperation) {
  std::set<std::string_view> all;
  std::set<std::string_view> reached;
  std::set<std::string_view> unknown(quick_check_cases().begin(), quick_check_cases().end());
  for (const cases::Case& test : cases::matching("")) {
    cases::Builder builder(*reference, Random(0));
    test.build(builder);
    if (!builder.trainables().empty()) builder.add_gradients(test.recompute);
    const bool is_quick = unknown.erase(test.name) > 0;
    for (const Node& node : builder.graph().nodes()) {
      all.insert(node.op.name());
      if (is_quick) reached.insert(node.op.name());
    }
  }
  EXPECT_THAT(unknown, testing::IsEmpty());
  EXPECT_THAT(reached, testing::ContainerEq(all));
}

}  // namespace
}  // namespace treadle::test
