#include "text/merger.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/random.h"

namespace treadle {
namespace {

std::vector<Token> merged_by_definition(const MergeTable& table, std::vector<Token> word) {
  while (true) {
    size_t place = 0;
    Merge best{.result = kNoToken, .rank = UINT32_MAX};
    for (size_t at = 0; at + 1 < word.size(); ++at) {
      if (const Merge merge = table.find(word[at], word[at + 1]); merge.result != kNoToken && merge.rank < best.rank) {
        best = merge;
        place = at;
      }
    }
    if (best.result == kNoToken) return word;
    word[place] = best.result;
    word.erase(word.begin() + place + 1);
  }
}

void expect_merged_by_definition(const TokenizerRules& rules, std::vector<Token> word) {
  const TextIndex unused;
  const MergeTable table(rules, unused);
  const std::vector<Token> expected = merged_by_definition(table, word);
  word.resize(Merger().merge(table, word));
  EXPECT_EQ(word, expected);
}

TEST(Merger, LongWordsFollowTheDefinitionUnderAnyRanks) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    uint64_t draws = 0;
    const auto below = [&](int limit) { return static_cast<Token>(Random(seed).below(limit, draws++)); };
    TokenizerRules rules;
    for (Token result = 2; result < 60; ++result) {
      rules.merges.push_back({below(std::min(result, 12)), below(result), result, static_cast<uint32_t>(below(20))});
    }
    std::vector<Token> word(200 + below(900));
    for (Token& letter : word) letter = below(2);
    expect_merged_by_definition(rules, word);
  }
}

// Pairs form from the right, so each further letter changes every token before it.
TEST(Merger, TheLastLetterMayDecideTheFirstToken) {
  constexpr Token kLetters = 5001;
  TokenizerRules rules;
  for (Token letter = 1; letter < kLetters; ++letter) {
    rules.merges.push_back({letter - 1, letter, kLetters + letter, static_cast<uint32_t>(kLetters - letter)});
  }
  for (const size_t size : {1001, kLetters}) {
    std::vector<Token> word(size);
    std::iota(word.begin(), word.end(), 0);
    expect_merged_by_definition(rules, word);
  }
}

}  // namespace
}  // namespace treadle
