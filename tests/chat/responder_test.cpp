#include "generate/responder.h"

#include <nlohmann/json.hpp>

#include "backends/devices.h"
#include "core/json.h"
#include "models/tiny_configs.h"
#include "models/tiny_model.h"

namespace treadle::test {
namespace {

class EveryKindOfMemory : public testing::TestWithParam<std::string> {
 protected:
  Session open(int32_t slots = 1) const {
    return {*backend, *model.architecture, bind_weights(model.weights), {.context_length = 200, .slots = slots}};
  }

  static Model make_model() {
    const std::vector<TinyConfig> configs = tiny_configs();
    const std::string members = std::ranges::find(configs, GetParam(), &TinyConfig::name)->members;
    const auto architecture = make_architecture(parse_json(R"({"vocab_size": 257, )" + members + "}", "test"), "test");
    return {.architecture = architecture, .weights = random_weights(*architecture, 1), .tokenizer = byte_tokenizer()};
  }

  std::unique_ptr<Backend> backend = open_device({.device = "cpu", .threads = 1, .precision = Precision::kF32});
  Model model = make_model();
};

INSTANTIATE_TEST_SUITE_P(Models, EveryKindOfMemory, testing::Values<std::string>("qwen3", "rwkv7", "qwen3_5"));

std::vector<Token> then(std::span<const Token> start, std::span<const Token> more) {
  std::vector<Token> tokens(start.begin(), start.end());
  tokens.append_range(more);
  return tokens;
}

TEST_P(EveryKindOfMemory, ARespondersAnswersAreAColdRunsAndReuseTheStart) {
  const GenerationOptions options{.max_tokens = 6, .sampling = {.temperature = 0}};
  Session session = open();
  Responder responder(session, *model.tokenizer);
  std::vector<Token> answer;
  const auto reused = [&](const std::vector<Token>& prompt) {
    const Response response = responder.respond(prompt, std::ssize(prompt) - 5, options);
    Session cold = open();
    answer = response.generation.tokens;
    EXPECT_EQ(answer, generate(cold, *model.tokenizer, prompt, options).tokens);
    EXPECT_THAT(session.last_logits(), testing::Pointwise(testing::FloatNear(1e-3), cold.last_logits()));
    return response.reused;
  };
  const bool is_recurrent = session.is_recurrent();
  const std::vector<Token> first = random_tokens(70, 1);
  EXPECT_EQ(reused(first), 0);
  const std::vector<Token> second = then(then(first, answer), random_tokens(60, 2));
  EXPECT_EQ(reused(second), 75);  // The answer's last token was never fed.
  EXPECT_EQ(reused(second), is_recurrent ? 131 : 135);
  EXPECT_EQ(reused(then(std::span(second).first(133), random_tokens(9, 3))), is_recurrent ? 131 : 133);
  EXPECT_EQ(reused(then(std::span(first).first(67), random_tokens(9, 4))), is_recurrent ? 65 : 67);
  EXPECT_EQ(reused(then(std::span(first).first(3), random_tokens(9, 5))), is_recurrent ? 0 : 3);
}

TEST_P(EveryKindOfMemory, RewindingIntoASharedPageLeavesTheForkAlone) {
  const std::vector<Token> tokens = random_tokens(100, 1);
  const std::vector<Token> other = random_tokens(20, 2);
  Session session = open(2);
  session.run({std::span(tokens).first(30)});
  const Snapshot checkpoint = session.checkpoint(0);
  session.run({std::span(tokens).subspan(30)});
  session.fork(0, 1);
  session.rewind(0, checkpoint);
  for (const int32_t slot : {0, 1}) {
    session.run({other, slot});
    Session cold = open();
    cold.run({then(std::span(tokens).first(slot == 0 ? 30 : 100), other)});
    EXPECT_THAT(session.last_logits(), testing::Pointwise(testing::FloatNear(1e-3), cold.last_logits()));
  }
}

}  // namespace
}  // namespace treadle::test
