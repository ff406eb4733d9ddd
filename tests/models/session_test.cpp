#include "generate/session.h"

#include <cmath>

#include "backends/devices.h"
#include "generate/divergence.h"
#include "generate/generation.h"
#include "generate/scorer.h"
#include "models/tiny_model.h"

namespace treadle::test {
namespace {

using Floats = std::vector<float>;

auto IsClose(const Floats& expected) { return testing::Pointwise(testing::FloatNear(1e-4F), expected); }

void append(Floats& all, Matrix<const float> logits) {
  all.insert(all.end(), logits.data, logits.data + logits.size());
}

class EveryDevice : public testing::TestWithParam<std::string> {
 protected:
  Session open(const SessionOptions& options) const {
    return {*backend, *model.architecture, bind_weights(model.weights), options};
  }

  Floats all_logits(std::span<const Token> tokens, int64_t step = 512) const {
    Session session = open({.context_length = std::ssize(tokens), .chunk_tokens = step, .chunk_rows = step});
    Floats logits;
    append(logits, session.run({.tokens = tokens, .wanted = std::ssize(tokens)}));
    return logits;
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

INSTANTIATE_TEST_SUITE_P(Models, EveryDevice, testing::ValuesIn(built_backends()),
                         [](const auto& info) { return info.param; });

TEST_P(EveryDevice, DecodingAndRaggedStepsEqualPrefill) {
  for (const char* changes : {R"("attention_bias": true, "mlp_bias": true, "head_dim": 10)",
                              R"("model_type": "mistral", "sliding_window": 20, "tie_word_embeddings": true)"}) {
    model = tiny_model(changes);
    const std::vector<Token> tokens = random_tokens(131, 1);
    const Floats prefill = all_logits(tokens);
    EXPECT_THAT(all_logits(tokens, 1), IsClose(prefill));
    EXPECT_THAT(all_logits(tokens, 37), IsClose(prefill));
  }
}

TEST_P(EveryDevice, SequencesThatShareCallsEqualEachAlone) {
  constexpr int32_t kSlots = 3;
  constexpr int64_t kLength = 140;
  Session session = open({.context_length = kLength, .slots = kSlots, .chunk_tokens = 50, .chunk_rows = 30});
  for (const uint64_t round : {1, 2}) {  // The second reuses the first's pages.
    std::vector<std::vector<Token>> tokens;
    for (int32_t slot = 0; slot < kSlots; ++slot) {
      tokens.push_back(random_tokens(kLength, round * kSlots + slot));
      session.clear(slot);
    }
    std::vector<Floats> found(kSlots);
    for (uint64_t draw = 0; session.room(0) + session.room(1) + session.room(2) > 0;) {
      std::vector<Feed> feeds;
      for (int32_t slot = kSlots; slot-- > 0;) {
        const int64_t count = std::min<int64_t>(session.room(slot), Random(round).below(40, draw++));
        feeds.push_back({std::span(tokens[slot]).subspan(kLength - session.room(slot), count), slot, count});
      }
      const Matrix<const float> logits = session.run(feeds);
      for (int64_t row = 0; const Feed& feed : feeds) {
        append(found[feed.slot], logits.row_block(row, feed.wanted));
        row += feed.wanted;
      }
    }
    for (int32_t slot = 0; slot < kSlots; ++slot) EXPECT_THAT(found[slot], IsClose(all_logits(tokens[slot])));
  }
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

TEST(Buckets, PadByLessThanAnEighth) {
  for (int64_t count = 1; count < 5000; ++count) {
    ASSERT_GE(bucket_for(count), count);
    ASSERT_LT(8 * (bucket_for(count) - count), count);
  }
}

}  // namespace
}  // namespace treadle::test
