#include "text/splitter.h"

#include "support/files.h"

namespace treadle {
namespace {

using test::FailsWith;
using testing::ElementsAre;

std::vector<std::string> words_of(std::string_view text, std::string_view pattern) {
  std::vector<std::string> words;
  const SplitRule rule{std::string(pattern)};
  Splitter({&rule, 1}).for_each_word(text, [&](std::string_view word) { words.emplace_back(word); });
  return words;
}

TEST(Splitter, FollowsGpt2sRule) {
  EXPECT_THAT(words_of("It's   1½\r\n\r\ncafe\u0301 🦙!", kGpt2Pattern),
              ElementsAre("It", "'s", "  ", " 1½", "\r\n\r", "\n", "cafe", "\u0301", " 🦙!"));
}

TEST(Splitter, ReadsPatternsAsOnigurumaDoes) {
  EXPECT_THAT(words_of("ab歪&c", R"([\p{L}&&[^\p{Han}]]+)"), ElementsAre("ab", "歪&", "c"));
  EXPECT_THAT(words_of("歪。", R"(\p{Han}+)"), ElementsAre("歪", "。"));
  EXPECT_THAT(words_of("\u00A0\u180E", R"(\s+)"), ElementsAre("\u00A0", "\u180E"));
}

TEST(Splitter, RefusesPatternsItWouldReadDifferently) {
  EXPECT_THAT([] { words_of("", R"(\w+)"); }, FailsWith(R"(\w is not supported)"));
  EXPECT_THAT([] { words_of("", "a{1,3}+"); }, FailsWith("counted repeat"));
  EXPECT_THAT([] { words_of("", "a*"); }, FailsWith("empty text"));
  EXPECT_THAT([] { words_of("", "(a"); }, FailsWith("(a is not valid"));
}

}  // namespace
}  // namespace treadle
