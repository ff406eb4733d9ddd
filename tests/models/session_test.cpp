#include "generate/session.h"

#include <cmath>

#include "backends/devices.h"
#include "generate/divergence.h"
#include "generate/generation.h"
#include "generate/scorer.h"
#include "models/logits.h"
#include "models/tiny_model.h"
#include "ops/paged_cache.h"

namespace treadle::test {
namespace {

class EveryDevice : public testing::TestWithParam<std::string> {
 protected:
  Session open(const SessionOptions& options) const {
    return {*backend, *model.architecture, bind_weights(model.weights), options};
  }

  Floats all_logits(std::span<const Token> tokens) const {
    Session session = open({.context_length = std::ssize(tokens), .chunk_rows = std::ssize(tokens)});
    return feed(session, tokens);
  }

  Generation continue_text(std::string_view text, const GenerationOptions& options, int64_t context = 64) const {
    Session session = open({context});
    std::string streamed;
    Generation result = generate(session, *model.tokenizer, model.tokenizer->encode(text, Specials::kAsText), options,
                                 [&](std::string_view piece) { streamed += piece; });
    EXPECT_EQ(streamed, result.text);
    return result;
  }

  std::unique_ptr<Backend> backend = open_device({.device = GetParam(), .threads = 2, .precision = Precision::kF32});
  Model model = tiny_model();
};

INSTANTIATE_TEST_SUITE_P(Models, EveryDevice, testing::Values<std::string>("cpu", "reference"),
                         [](const auto& info) { return info.param; });

TEST_P(EveryDevice, ForksShareTheirFullPagesUntilTheLastLetsGo) {
  const std::vector<Token> tokens = random_tokens(140, 1);
  Session session = open({.context_length = 140, .slots = 3});
  const auto pages = [&] {
    return session.cached_bytes() / (kPageTokens * Outline(*model.architecture).cache_bytes_per_token(*backend));
  };
  session.run(Feed{std::span(tokens).first(130)});
  session.fork(0, 1);
  session.fork(1, 2);
  EXPECT_EQ(pages(), 2 + 3);
  const Floats expected = feed(session, std::span(tokens).last(10));
  session.clear(0);
  session.clear(1);
  EXPECT_EQ(pages(), 2 + 1);
  EXPECT_EQ(feed(session, std::span(tokens).last(10), 2), expected);
  session.fork(0, 2);
  EXPECT_EQ(pages(), 0);
}

TEST_P(EveryDevice, ARefusedSnapshotChangesNothing) {
  const auto snapshot_of = [&](const char* changes, int64_t length) {
    const Model other = tiny_model(changes);
    Session session(*backend, *other.architecture, bind_weights(other.weights), {length});
    session.run(Feed{random_tokens(length, 1)});
    return session.snapshot(0);
  };
  Session session = open({4});
  session.restore(0, snapshot_of("", 3));
  EXPECT_THAT([&] { session.restore(0, snapshot_of("", 5)); }, FailsWith("5 tokens do not fit"));
  EXPECT_THAT([&] { session.restore(0, snapshot_of(R"("head_dim": 10)", 2)); }, FailsWith("f32[2, 20]"));
  EXPECT_THAT([&] { session.restore(0, snapshot_of(R"("num_hidden_layers": 1)", 2)); }, FailsWith("lacks"));
  EXPECT_THAT([&] { session.restore(0, snapshot_of(R"("num_hidden_layers": 3)", 2)); }, FailsWith("unlike the model"));
  EXPECT_EQ(session.length(0), 3);
}

TEST_P(EveryDevice, ChunkedPrefillGivesOnlyTheWantedRow) {
  const std::vector<Token> tokens = random_tokens(100, 1);
  const Floats all = all_logits(tokens);
  Floats last;
  Session session = open({.context_length = 100, .chunk_tokens = 33});
  append(last, session.run(Feed{tokens}));
  EXPECT_THAT(last, IsClose({all.end() - 257, all.end()}));
}

TEST_P(EveryDevice, ARefusedFeedChangesNothing) {
  Session session = open({4});
  EXPECT_THAT([&] { session.run(Feed{std::vector<Token>(5)}); }, FailsWith("5 tokens do not fit"));
  EXPECT_THAT(([&] { session.run(Feed{std::vector<Token>{1, 257}}); }), FailsWith("257 is outside"));
  EXPECT_EQ(session.room(0), 4);
}

TEST_P(EveryDevice, AContextBeyondMemoryIsRefusedAtOnce) {
  model.architecture = tiny_architecture(R"("head_dim": 65536)");
  EXPECT_THAT([&] { open({1'000'000'000}); }, FailsWith("of memory"));
  model.architecture =
      tiny_architecture(R"("model_type": "rwkv7", "hidden_act": "sqrelu", "hidden_size": 4096, "head_dim": 4096)");
  EXPECT_THAT(([&] { open({.context_length = 1, .slots = 1'000'000}); }), FailsWith("the recurrent state needs"));
}

TEST_P(EveryDevice, PackedLossesEqualThoseOfEachSequencesLogits) {
  TokenBatch batch{random_tokens(76, 1), random_tokens(76, 2), {1, 3, 65, 7}};
  batch.targets[5] = kIgnoredTarget;
  Floats expected;
  for (const int32_t length : batch.lengths) {
    const Floats logits = all_logits(std::span(batch.tokens).subspan(expected.size(), length));
    for (auto row = logits.begin(); row != logits.end(); row += 257) {
      double sum = 0;
      for (const float logit : std::span(row, 257)) sum += std::exp(logit);
      const Token target = batch.targets[expected.size()];
      expected.push_back(target == kIgnoredTarget ? 0 : std::log(sum) - row[target]);
    }
  }
  EXPECT_THAT(Scorer(*backend, *model.architecture, bind_weights(model.weights)).losses(batch), IsClose(expected));
}

TEST_P(EveryDevice, ABoundTensorIsReadAfreshByEachRun) {
  std::map<std::string, Tensor> live;
  for (const auto& [name, weight] : model.weights) live[name] = backend->allocate(weight.type);
  Scorer scorer(*backend, *model.architecture,
                [&](Graph& graph, const Parameter& parameter) { return graph.tensor(live.at(parameter.name)); });
  const TokenBatch batch{random_tokens(9, 1), random_tokens(9, 2), {9}};
  EXPECT_THAT(scorer.losses(batch), IsClose(Floats(9, std::log(257.0F))));
  for (const auto& [name, weight] : model.weights) backend->write(live.at(name), weight.to_floats());
  EXPECT_THAT(scorer.losses(batch),
              IsClose(Scorer(*backend, *model.architecture, bind_weights(model.weights)).losses(batch)));
}

TEST_P(EveryDevice, AModelDoesNotDivergeFromItself) {
  Session first = open({20});
  Session second = open({20});
  TokenBatch batch{random_tokens(25, 1), random_tokens(25, 2), {20, 5}};
  batch.targets[19] = kIgnoredTarget;
  Divergence divergence;
  divergence.add(first, second, batch, 8);
  EXPECT_EQ(divergence.kl, 0);
  EXPECT_EQ(divergence.top1_agreements, 24);
}

TEST_P(EveryDevice, GenerationSaysWhyItEnded) {
  GenerationOptions options{.max_tokens = 30, .sampling = {.seed = 1}};
  const Generation whole = continue_text("abc", options);
  ASSERT_EQ(whole.ending, Ending::kMaxTokens);
  EXPECT_EQ(whole.text, decode(*model.tokenizer, whole.tokens));
  EXPECT_EQ(whole.tokens.size(), 30);

  const Generation cramped = continue_text("abc", options, 10);
  EXPECT_EQ(cramped.ending, Ending::kContextFull);
  EXPECT_EQ(cramped.tokens, std::vector(whole.tokens.begin(), whole.tokens.begin() + 8));

  const size_t letter = whole.text.find_first_of("abcdefghijklmnopqrstuvwxyz");
  options.stops = {whole.text.substr(letter, 1)};
  const Generation stopped = continue_text("abc", options);
  EXPECT_EQ(stopped.ending, Ending::kStopString);
  EXPECT_EQ(stopped.text, whole.text.substr(0, letter));

  options.end_tokens = {whole.tokens[0]};
  const Generation ended = continue_text("abc", options);
  EXPECT_EQ(ended.ending, Ending::kEndToken);
  EXPECT_EQ(ended.text, "");
}

class HalfCache : public testing::Test {
 protected:
  Session open(Backend& backend) const {
    return {backend, *model.architecture, bind_weights(model.weights), {.context_length = 140, .slots = 2}};
  }

  std::unique_ptr<Backend> exact = open_device({.device = "cpu", .threads = 1, .precision = Precision::kF32});
  std::unique_ptr<Backend> rounding = open_device({.device = "cpu", .threads = 1, .precision = Precision::kInt16});
  Model model = tiny_model();
  Session wide = open(*exact);
  Session narrow = open(*rounding);
  std::vector<Token> prompt = random_tokens(131, 1);
  std::vector<Token> more = random_tokens(3, 2);
};

TEST_F(HalfCache, TakesHalfTheMemoryAndForksExactly) {
  for (Session* session : {&wide, &narrow}) session->run(Feed{prompt});
  EXPECT_EQ(2 * narrow.cached_bytes(), wide.cached_bytes());
  narrow.fork(0, 1);
  EXPECT_EQ(feed(narrow, more, 1), feed(narrow, more, 0));
}

TEST_F(HalfCache, ASnapshotMovesBetweenPrecisions) {
  narrow.run(Feed{prompt});
  const Snapshot halves = narrow.snapshot(0);
  wide.restore(0, halves);
  const Snapshot floats = wide.snapshot(0);
  for (const auto& [name, cache] : halves.caches) {
    EXPECT_EQ(cache.type.dtype, DType::kF16);
    EXPECT_EQ(floats.caches.at(name).type.dtype, DType::kF32);
    EXPECT_EQ(floats.caches.at(name).to_floats(), cache.to_floats());
  }
  narrow.restore(1, floats);
  EXPECT_EQ(feed(narrow, more, 1), feed(narrow, more, 0));
}

TEST_F(HalfCache, ARestoredNumberBeyondItsRangeSaturates) {
  wide.run(Feed{more});
  Snapshot snapshot = wide.snapshot(0);
  HostTensor& cache = snapshot.caches.begin()->second;
  cache = HostTensor::from_floats(cache.type.shape, Floats(cache.type.size(), -1e9));
  narrow.restore(0, snapshot);
  EXPECT_THAT(narrow.snapshot(0).caches.begin()->second.to_floats(), testing::Each(-65504));
}

TEST(Buckets, PadByLessThanAnEighth) {
  for (int64_t count = 1; count < 5000; ++count) {
    ASSERT_GE(bucket_for(count), count);
    ASSERT_LT(8 * (bucket_for(count) - count), count);
  }
}

}  // namespace
}  // namespace treadle::test
