#include "generate/state_file.h"

#include <fstream>

#include "backends/devices.h"
#include "formats/safetensors.h"
#include "models/tiny_model.h"

namespace treadle::test {
namespace {

class StateFile : public testing::Test {
 protected:
  StateFile() { start(); }

  void start() {
    session.clear(0);
    Bookmark bookmark;
    bookmark.add_prompt(*model.tokenizer, random_tokens(40, 1));
    write_state(path, model, {session.snapshot(0), bookmark});
  }

  // From the file, and back to it.
  Generation go_on(int64_t max_tokens, bool pauses = true) {
    options.max_tokens = max_tokens;
    options.pauses = pauses;
    SavedState saved = read_state(path, model);
    session.restore(0, saved.snapshot);
    Generation result = generate(session, *model.tokenizer, saved.bookmark, options);
    write_state(path, model, {session.snapshot(0), saved.bookmark});
    return result;
  }

  std::unique_ptr<Backend> backend = open_device({.threads = 1});
  Model model = tiny_model();
  Session session{
      *backend, *model.architecture, bind_weights(model.weights), {.context_length = 200, .chunk_tokens = 16}};
  GenerationOptions options{.sampling = {.seed = 1}};
  ScratchFolder folder;
  Path path = folder / "state";
};

TEST_F(StateFile, PausingAfterEveryTokenCutsNoCharacterAndMissesNoStopString) {
  const std::string whole = go_on(100, false).text;
  const auto starts_pair = [](char a, char b) { return (a & 0xE0) == 0xC0 && (b & 0xC0) == 0x80; };
  const auto is_ascii_pair = [](char a, char b) { return ((a | b) & 0x80) == 0; };
  const auto stop = std::adjacent_find(std::ranges::adjacent_find(whole, starts_pair), whole.end(), is_ascii_pair);
  ASSERT_NE(stop, whole.end());
  options.stops = {{stop, stop + 2}};

  start();
  std::string text = go_on(0).text;
  EXPECT_EQ(session.length(0), 40);
  Generation step;
  while (step.ending == Ending::kMaxTokens) {
    step = go_on(1);
    text += step.text;
  }
  EXPECT_EQ(step.ending, Ending::kStopString);
  EXPECT_EQ(text, std::string(whole.begin(), stop));
}

TEST_F(StateFile, AnInterruptionInThePromptOrAfterItLosesNothing) {
  const Generation whole = go_on(9, false);
  for (const int passes : {0, 2, 3, 7}) {
    start();
    options.interrupted = [left = passes]() mutable { return left-- == 0; };
    const Generation first = go_on(9);
    EXPECT_EQ(first.ending, Ending::kInterrupted);
    options.interrupted = {};
    EXPECT_EQ(first.text + go_on(9 - std::ssize(first.tokens), false).text, whole.text);
  }
}

TEST_F(StateFile, PenaltiesReachThePromptAndGoOnAfterAPause) {
  options.sampling.temperature = 0;
  options.penalties = {.window = -1, .presence = 1000};
  const std::vector<Token> whole = go_on(12).tokens;
  ASSERT_EQ(whole.size(), 12);
  std::vector<Token> seen = random_tokens(40, 1);
  start();
  for (const Token token : whole) {
    EXPECT_THAT(seen, testing::Not(testing::Contains(token)));
    EXPECT_THAT(go_on(1).tokens, testing::ElementsAre(token));
    seen.push_back(token);
  }
}

TEST_F(StateFile, AnEndTokenIsNotPartOfTheSequence) {
  const std::vector<Token> whole = go_on(5).tokens;
  start();
  options.end_tokens = {whole[3]};
  EXPECT_EQ(go_on(5).ending, Ending::kEndToken);
  EXPECT_EQ(go_on(5).ending, Ending::kEndToken);
  options.end_tokens = {};
  EXPECT_THAT(go_on(2).tokens, testing::ElementsAre(whole[3], whole[4]));
}

TEST_F(StateFile, IsRefusedByAnotherModel) {
  for (const Model& other : {tiny_model({}, 2), tiny_model(R"("head_dim": 10)"), tiny_model(R"("rope_theta": 99)")}) {
    EXPECT_THAT([&] { read_state(path, other); }, FailsWith("other weights or another configuration"));
  }
  EXPECT_NO_THROW(read_state(path, tiny_model(R"("transformers_version": "9")")));
}

TEST_F(StateFile, NoChangedBitAndNoCutGoesUnnoticed) {
  go_on(2);
  const std::string sound = read_file(path);
  for (size_t at = 0; at < sound.size(); at += at < 800 ? 7 : 499) {
    std::string changed = sound;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, sound.substr(0, at)}) {
      std::ofstream(path, std::ios::binary) << damaged;
      ASSERT_THAT([&] { read_state(path, model); }, FailsWith(path.string())) << at;
    }
  }
}

TEST_F(StateFile, AnotherVersionOrKindOfFileIsNamed) {
  write_safetensors(path, {}, {}, {{"format", "treadle-state"}, {"version", "99"}});
  EXPECT_THAT([&] { read_state(path, model); }, FailsWith("version \"99\""));
  write_safetensors(path, {}, {});
  EXPECT_THAT([&] { read_state(path, model); }, FailsWith("not written by --save-state"));
}

}  // namespace
}  // namespace treadle::test
