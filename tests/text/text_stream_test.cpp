#include "text/text_stream.h"

#include "support/files.h"
#include "text/samples.h"

namespace treadle {
namespace {

using namespace test;
using testing::ElementsAre;

// What comes out after each byte, and then at the end.
std::vector<std::string> stream_bytes(std::string_view bytes, std::vector<std::string> stops = {}) {
  const auto tokenizer = byte_tokenizer();
  TextStream stream(*tokenizer, std::move(stops));
  std::vector<std::string> outputs;
  for (const char byte : bytes) outputs.push_back(stream.push(static_cast<unsigned char>(byte)));
  outputs.push_back(stream.finish());
  return outputs;
}

TEST(TextStream, HoldsACharacterUntilItIsWhole) {
  EXPECT_THAT(stream_bytes("щ歪🦙"), ElementsAre("", "щ", "", "", "歪", "", "", "", "🦙", ""));
}

TEST(TextStream, ReplacesInvalidBytes) {
  EXPECT_THAT(stream_bytes("\xFF\xE6x\xE6"), ElementsAre("\uFFFD", "", "\uFFFDx", "", "\uFFFD"));
}

TEST(TextStream, DropsSpecialTokens) { EXPECT_EQ(decode(*byte_tokenizer(), std::vector<Token>{256, 'a', 256}), "a"); }

TEST(TextStream, HoldsBackOnlyWhatMayBecomeAStop) {
  EXPECT_THAT(stream_bytes("xaaabz", {"aab"}), ElementsAre("x", "", "", "a", "", "", ""));
  EXPECT_THAT(stream_bytes("aca", {"ab"}), ElementsAre("", "ac", "", "a"));
}

TEST(TextStream, EndsBeforeTheFirstCompletedStopHoweverTheTextIsDivided) {
  const std::vector<std::string> stops{"he🦙", "the🦙", "aa.", "67\r"};
  const auto tokenizer = trained_on(awkward_text(1, 2000), 600);
  for (int seed = 0; seed < 500; ++seed) {
    const std::string text = awkward_text(seed, 100);
    std::pair first_stop{text.size() + 1, text.size()};  // its end, and its start
    for (const std::string& stop : stops) {
      const size_t start = text.find(stop);
      if (start != std::string::npos) first_stop = std::min(first_stop, {start + stop.size(), start});
    }
    TextStream stream(*tokenizer, stops);
    std::string joined;
    for (const Token token : tokenizer->encode(text, Specials::kAsText)) joined += stream.push(token);
    ASSERT_EQ(joined + stream.finish(), text.substr(0, first_stop.second));
    ASSERT_EQ(stream.stopped(), first_stop.second < text.size());
  }
}

TEST(TextStream, RefusesAnEmptyStop) {
  EXPECT_THAT([] { stream_bytes("a", {""}); }, FailsWith("stop string is empty"));
}

}  // namespace
}  // namespace treadle
