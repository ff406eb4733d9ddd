// What holds for every architecture. A device has no fallback for a missing kernel, so these also show that the CPU has
// all that the models need.
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "backends/devices.h"
#include "generate/scorer.h"
#include "generate/state_file.h"
#include "models/family.h"
#include "models/logits.h"
#include "models/tiny_configs.h"
#include "models/tiny_model.h"
#include "ops/pointwise.h"
#include "passes/gradients.h"

namespace treadle::test {
namespace {

constexpr int64_t kVocabulary = 257;
constexpr int64_t kLength = 140;  // Two pages and a part.

Json config_of(const TinyConfig& tiny) {
  return parse_json(fmt::format(R"({{"vocab_size": {}, {}}})", kVocabulary, tiny.members), tiny.name);
}

std::unique_ptr<Backend> open_cpu(int threads, Precision precision = Precision::kF32) {
  return open_device({.device = "cpu", .threads = threads, .precision = precision});
}

Floats rows(const Floats& logits, int64_t first, int64_t end) {
  return {logits.begin() + first * kVocabulary, logits.begin() + end * kVocabulary};
}

TokenBatch packed_batch() { return {random_tokens(76, 1), random_tokens(76, 2), {1, 3, 65, 7}}; }

struct Trained {
  Floats logits;
  Floats losses;
  std::map<std::string, Floats> gradients;  // Of the sum of the losses.

  bool operator==(const Trained&) const = default;
};

// Forward and backward, with the parameters in tensors and no state kept.
Trained training_pass(Backend& backend, const Model& model, const TokenBatch& batch,
                      Recompute recompute = Recompute::kCheap) {
  const int64_t count = std::ssize(batch.tokens);
  const int64_t padded = count + 3;
  BatchTensors inputs(backend, padded);
  inputs.write(batch.tokens, batch.lengths);
  Graph graph;
  const auto upload = [&](const TensorType& type, const auto& values) {
    const Tensor tensor = backend.allocate(type);
    backend.write(tensor, values);
    return graph.tensor(tensor);
  };
  std::vector<Trainable> trainables;
  std::map<std::string, Tensor> gradients;
  const Bindings bindings{[&](const Parameter& parameter) {
    const TensorType type = f32(parameter.shape);
    gradients[parameter.name] = backend.allocate(type);
    trainables.push_back(
        {upload(type, model.weights.at(parameter.name).to_floats()), graph.tensor(gradients[parameter.name])});
    return trainables.back().parameter;
  }};
  const Prediction prediction = model.architecture->forward({graph, bindings}, inputs.bind(graph));
  std::vector<Token> targets = batch.targets;
  targets.resize(padded, kIgnoredTarget);
  const Value loss = prediction.losses(upload(i32({padded}), targets));
  add_gradients(loss, upload(loss.type(), Floats(padded, 1)), trainables, recompute);
  std::vector<int32_t> every_row(count);
  std::iota(every_row.begin(), every_row.end(), 0);
  const Tensor logits = backend.allocate(f32({count, kVocabulary}));
  const Tensor losses = backend.allocate(loss.type());
  store(graph.tensor(logits), prediction.logits(upload(i32({count}), every_row)));
  store(graph.tensor(losses), loss);
  backend.compile(std::move(graph))->run();

  Trained result{backend.read(logits), backend.read(losses.slice(0, {count}))};
  for (const auto& [name, gradient] : gradients) result.gradients[name] = backend.read(gradient);
  return result;
}

void expect_close(const Trained& found, const Trained& expected) {
  EXPECT_THAT(found.logits, IsClose(expected.logits));
  EXPECT_THAT(found.losses, IsClose(expected.losses));
  for (const auto& [name, gradient] : expected.gradients) {
    float largest = 1;
    for (const float value : gradient) largest = std::max(largest, std::abs(value));
    EXPECT_THAT(found.gradients.at(name), testing::Pointwise(testing::FloatNear(1e-4F * largest), gradient)) << name;
  }
}

class EveryArchitecture : public testing::TestWithParam<TinyConfig> {
 protected:
  EveryArchitecture() {
    model.architecture = make_architecture(config_of(GetParam()), GetParam().name);
    model.weights = random_weights(*model.architecture, 1);
    model.tokenizer = byte_tokenizer();
  }

  Session open(int32_t slots = 1, int64_t step = kLength, int64_t context = kLength) const {
    return {*backend, *model.architecture, bind_weights(model.weights), {context, slots, step, step}};
  }

  Floats alone(std::span<const Token> sequence, int64_t step = kLength) const {
    Session session = open(1, step);
    return feed(session, sequence);
  }

  std::unique_ptr<Backend> backend = open_cpu(1);
  Model model;
  const std::vector<Token> text = random_tokens(kLength, 1);
  const std::span<const Token> tokens = text;
};

INSTANTIATE_TEST_SUITE_P(Models, EveryArchitecture, testing::ValuesIn(tiny_configs()),
                         [](const auto& info) { return info.param.name; });

TEST(TinyConfigs, CoverEveryFamily) {
  std::set<std::string> covered;
  for (const TinyConfig& tiny : tiny_configs()) covered.insert(config_of(tiny).at("model_type").get<std::string>());
  for (const std::span<const Family> families : {transformer_families(), rwkv_families(), delta_families()}) {
    for (const Family& family : families) {
      const std::string type(family.model_type);  // It may only nest another family's configuration.
      EXPECT_TRUE(covered.contains(type) || covered.contains(type + "_text")) << type;
    }
  }
}

TEST(Outline, CountsTheWeightsThatTokensLeaveUnread) {
  const Outline sparse(*tiny_architecture(
      R"("model_type": "qwen3_moe", "head_dim": 6, "num_experts": 4, "num_experts_per_tok": 1, "moe_intermediate_size": 5)"));
  constexpr double kExperts = 2 * 4 * 3 * 5 * 24;
  EXPECT_DOUBLE_EQ(sparse.idle_weights(1), kExperts * 3 / 4);
  EXPECT_DOUBLE_EQ(sparse.idle_weights(2), kExperts * 9 / 16);
  EXPECT_EQ(sparse.looked_up_weights, kVocabulary * 24);
  EXPECT_EQ(Outline(*tiny_architecture(R"("tie_word_embeddings": true)")).looked_up_weights, 0);
}

// Or else the other tests would hold whatever became of the state.
TEST_P(EveryArchitecture, EarlierTokensMatter) {
  EXPECT_THAT(rows(alone(tokens.first(9)), 8, 9), testing::Not(IsClose(rows(alone(tokens.subspan(6, 3)), 2, 3))));
}

TEST_P(EveryArchitecture, DecodingEqualsPrefillEqualsTraining) {
  const Floats prefill = alone(tokens);
  EXPECT_THAT(alone(tokens, 1), IsClose(prefill));
  EXPECT_THAT(alone(tokens, 37), IsClose(prefill));
  EXPECT_THAT(training_pass(*backend, model, {text, text, {kLength}}).logits, IsClose(prefill));
}

TEST_P(EveryArchitecture, TheSequenceCanBeSplitAtEveryPosition) {
  constexpr int64_t kEnd = 68;
  const Floats whole = alone(tokens.first(kEnd));
  Session session = open();
  for (int64_t split = 1; split < kEnd; ++split) {
    session.clear(0);
    session.run({.tokens = tokens.first(split), .wanted = 0});
    ASSERT_THAT(feed(session, tokens.subspan(split, kEnd - split)), IsClose(rows(whole, split, kEnd))) << split;
  }
}

TEST_P(EveryArchitecture, PackedSequencesEqualEachAlone) {
  const TokenBatch batch = packed_batch();
  Trained expected;
  for (const int32_t length : batch.lengths) {
    const auto part = [&](const std::vector<Token>& all) {
      const auto first = all.begin() + std::ssize(expected.losses);
      return std::vector(first, first + length);
    };
    const Trained one = training_pass(*backend, model, {part(batch.tokens), part(batch.targets), {length}});
    expected.logits.insert(expected.logits.end(), one.logits.begin(), one.logits.end());
    expected.losses.insert(expected.losses.end(), one.losses.begin(), one.losses.end());
    for (const auto& [name, gradient] : one.gradients) {
      Floats& sum = expected.gradients[name];
      sum.resize(gradient.size());
      std::ranges::transform(sum, gradient, sum.begin(), std::plus());
    }
  }
  for (const Recompute recompute : {Recompute::kNothing, Recompute::kCheap, Recompute::kLayers}) {
    SCOPED_TRACE(format_as(recompute));
    expect_close(training_pass(*backend, model, batch, recompute), expected);
  }
  EXPECT_THAT(Scorer(*backend, *model.architecture, bind_weights(model.weights)).losses(batch),
              IsClose(expected.losses));
}

TEST_P(EveryArchitecture, TheCpuAgreesWithTheReference) {
  const TokenBatch batch = packed_batch();
  const Trained found = training_pass(*backend, model, batch);
  backend = open_device({.device = "reference"});
  expect_close(found, training_pass(*backend, model, batch));
  EXPECT_THAT(alone(std::span(batch.tokens).subspan(4, 20), 7), IsClose(rows(found.logits, 4, 24)));
}

TEST_P(EveryArchitecture, SlotsThatShareCallsEqualEachAloneAndLeakNothingWhenReused) {
  constexpr int32_t kSlots = 3;
  Session session = open(kSlots, 50);
  for (const uint64_t round : {1, 2}) {
    std::vector<std::vector<Token>> sequences;
    for (int32_t slot = 0; slot < kSlots; ++slot) {
      sequences.push_back(random_tokens(kLength, round * kSlots + slot));
      session.clear(slot);
    }
    std::vector<Floats> found(kSlots);
    for (uint64_t draw = 0; session.room(0) + session.room(1) + session.room(2) > 0;) {
      const uint64_t bound = draw % 2 == 0 ? 3 : 40;  // Every other call is mostly decoding.
      std::vector<Feed> feeds;
      for (int32_t slot = kSlots; slot-- > 0;) {
        const int64_t count = std::min<int64_t>(session.room(slot), Random(round).below(bound, draw++));
        feeds.push_back({std::span(sequences[slot]).subspan(session.length(slot), count), slot, count});
      }
      const Matrix<const float> logits = session.run(feeds);
      for (int64_t row = 0; const Feed& fed : feeds) {
        append(found[fed.slot], logits.row_block(row, fed.wanted));
        row += fed.wanted;
      }
    }
    for (int32_t slot = 0; slot < kSlots; ++slot) EXPECT_THAT(found[slot], IsClose(alone(sequences[slot])));
  }
}

TEST_P(EveryArchitecture, AForkAndItsSourceGoTheirOwnWays) {
  const std::vector<Token> other = random_tokens(kLength, 2);
  Session session = open(3);
  for (const int64_t length : {70, 0, 1, 63, 64, 128}) {
    SCOPED_TRACE(length);
    std::vector<Token> branch = other;
    std::ranges::copy(tokens.first(length), branch.begin());
    session.clear(1);
    feed(session, tokens.first(length), 1);
    session.fork(1, 2);
    session.fork(2, 2);
    EXPECT_THAT(feed(session, tokens.subspan(length), 1), IsClose(rows(alone(tokens), length, kLength)));
    session.clear(1);
    session.clear(0);
    feed(session, other, 0);  // Takes whatever pages the source gave up.
    EXPECT_THAT(feed(session, std::span(branch).subspan(length), 2), IsClose(rows(alone(branch), length, kLength)));
  }
}

TEST_P(EveryArchitecture, ASnapshotGoesOnExactlyInAnySlotOfAnySession) {
  const std::vector<Token> other = random_tokens(65, 2);
  Session source = open(2);
  Session target = open(3, kLength, kLength + 60);
  for (const int64_t length : {70, 0, 1, 64, 131}) {
    SCOPED_TRACE(length);
    source.clear(0);
    source.clear(1);
    feed(source, tokens.first(length / 3), 1);
    feed(source, other, 0);  // Its pages come between the snapshot's.
    feed(source, tokens.first(length).subspan(length / 3), 1);
    const Snapshot snapshot = source.snapshot(1);
    const Floats expected = feed(source, tokens.subspan(length), 1);
    target.restore(2, snapshot);
    EXPECT_EQ(target.length(2), length);
    EXPECT_TRUE(feed(target, tokens.subspan(length), 2) == expected);
  }
}

TEST_P(EveryArchitecture, GenerationGoesOnFromAFile) {
  const ScratchFolder folder;
  GenerationOptions options{.max_tokens = 12, .sampling = {.seed = 2}, .pauses = true};
  Session first = open();
  const Generation whole = generate(first, *model.tokenizer, tokens.first(60), options);

  options.max_tokens = 6;
  Bookmark bookmark;
  bookmark.add_prompt(*model.tokenizer, tokens.first(60));
  first.clear(0);
  std::vector<Token> found = generate(first, *model.tokenizer, bookmark, options).tokens;
  write_state(folder / "state", model, {first.snapshot(0), bookmark});

  SavedState saved = read_state(folder / "state", model);
  Session second = open();
  second.restore(0, saved.snapshot);
  for (const Token token : generate(second, *model.tokenizer, saved.bookmark, options).tokens) found.push_back(token);
  EXPECT_EQ(found, whole.tokens);
  EXPECT_EQ(found.size(), 12);
}

TEST_P(EveryArchitecture, BitsDoNotDependOnTheThreads) {
  for (const Precision precision : {Precision::kF32, Precision::kInt16}) {
    const auto results = [&](int threads) {
      backend = open_cpu(threads, precision);
      return std::tuple(alone(tokens), alone(tokens.first(3), 1), training_pass(*backend, model, packed_batch()));
    };
    EXPECT_TRUE(results(1) == results(3)) << format_as(precision);
  }
}

TEST_P(EveryArchitecture, OnlyAnEndlessModelHasAContextForFree) {
  ASSERT_EQ(Outline(*model.architecture).is_endless(), GetParam().endless);
  if (!GetParam().endless) {
    EXPECT_THROW(open(2, 1, kLongestSequence), Error);
    return;
  }
  // Longer than the scorer's pieces.
  const TokenBatch batch{random_tokens(4300, 1), random_tokens(4300, 2), {9, 4200, 91}};
  const Floats losses = Scorer(*backend, *model.architecture, bind_weights(model.weights)).losses(batch);
  ASSERT_EQ(losses.size(), 4300);
  Session session = open(1000, kLength, kLongestSequence);
  for (int64_t end = 0; const int32_t length : batch.lengths) {
    const int64_t checked = std::min(length, 110);
    end += length;
    session.clear(0);
    const Matrix<const float> logits = session.run({std::span(batch.tokens).subspan(end - length, length), 0, checked});
    for (int64_t row = 0, at = end - checked; row < checked; ++row, ++at) {
      double sum = 0;
      for (const float logit : std::span(logits.row(row), kVocabulary)) sum += std::exp(logit);
      EXPECT_NEAR(losses[at], std::log(sum) - logits(row, batch.targets[at]), 1e-4) << at;
    }
  }
  EXPECT_EQ(session.cached_bytes(), 0);
}

}  // namespace
}  // namespace treadle::test
