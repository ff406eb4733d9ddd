#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>
#include <set>

#include "data/fixture.h"
#include "data/permutation.h"

namespace treadle::test {
namespace {

RC_GTEST_PROP(Permutation, VisitsEveryIndexOnce, (uint64_t seed)) {
  const auto size = *rc::gen::inRange<uint64_t>(1, 2000);
  std::vector<bool> seen(size);
  for (uint64_t index = 0; index < size; ++index) seen.at(permuted(index, size, Random(seed))) = true;
  RC_ASSERT(std::ranges::count(seen, false) == 0);
}

TEST(Permutation, SendsAnIndexAnywhereEquallyOften) {
  std::vector<int> counts(10);
  for (uint64_t seed = 0; seed < 10'000; ++seed) ++counts[permuted(3, counts.size(), Random(seed))];
  for (const int count : counts) EXPECT_NEAR(count, 1000, 120);  // Four standard deviations.
}

class Windows : public DataTest {
 protected:
  // A shard whose tokens all differ, with about one border in `spacing` entries, or none for 0.
  Corpus numbered(int entries, uint64_t spacing, Random random) {
    tokenizer.vocabulary = kFirstId + entries;
    std::vector<uint16_t> ids(entries);
    std::iota(ids.begin(), ids.end(), kFirstId);
    for (int at = 2; at < entries && spacing > 0; ++at) {
      if (random.below(spacing, at) == 0) ids[at] = kEos;
    }
    return corpus({file("a.bin", id_bytes(ids))});
  }

  static constexpr Token kFirstId = 1000;
};

std::multiset<std::pair<Token, Token>> pairs(const TokenBatch& batch) {
  std::multiset<std::pair<Token, Token>> result;
  for (size_t at = 0; at < batch.tokens.size(); ++at) result.emplace(batch.tokens[at], batch.targets[at]);
  return result;
}

// Whether each sequence is an unbroken part of one document of a numbered corpus.
bool sequences_are_unbroken(const TokenBatch& batch) {
  size_t at = 0;
  for (const int32_t length : batch.lengths) {
    if (length <= 0) return false;
    for (const size_t end = at + length; ++at < end;) {
      if (batch.tokens[at] != batch.targets[at - 1] || batch.tokens[at] == kEos) return false;
    }
  }
  return at == batch.tokens.size();
}

RC_GTEST_FIXTURE_PROP(Windows, AnEpochHasEveryTargetExactlyOnce, (uint64_t seed, uint16_t epoch, bool shuffle)) {
  if (*rc::gen::arbitrary<bool>()) tokenizer.bos_id = std::nullopt;
  const Corpus data = numbered(*rc::gen::inRange(2, 400), *rc::gen::inRange<uint64_t>(0, 30), Random(seed));
  const auto seq_len = *rc::gen::inRange<int64_t>(1, 50);
  const auto windows = text_dataset(data)->training_windows(seq_len, seed, shuffle);
  TokenBatch batch;
  for (int64_t index = 0; index < windows->windows_per_epoch(); ++index) {
    const int64_t before = std::ssize(batch.tokens);
    windows->append(epoch, index, batch);
    RC_ASSERT(std::ssize(batch.tokens) - before <= seq_len);
  }
  RC_ASSERT(pairs(batch) == pairs(whole(data)));
  RC_ASSERT(std::ssize(batch.targets) == data.counts().target_tokens);
  RC_ASSERT(sequences_are_unbroken(batch));
}

TEST_F(Windows, UnshuffledOnesAreConsecutiveSlices) {
  const auto windows =
      text_dataset(corpus({file("a.bin", id_bytes<uint16_t>({'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'}))}))
          ->training_windows(3, 1, false);
  TokenBatch batch;
  for (int64_t index = 0; index < windows->windows_per_epoch(); ++index) windows->append(5, index, batch);
  EXPECT_EQ(sequences(batch), (Strings{"abc>bcd", "def>efg", "g>h"}));
}

TEST_F(Windows, DependOnTheSeedTheEpochAndTheIndexAlone) {
  constexpr int64_t kSeqLen = 64;
  const Corpus data = numbered(30'000, 0, Random(0));
  const auto start = [&](uint64_t seed, int64_t epoch) {
    TokenBatch batch;
    text_dataset(data)->training_windows(kSeqLen, seed, true)->append(epoch, 7, batch);
    return batch.tokens.front() - kFirstId;
  };
  std::set<int64_t> places;
  std::set<int64_t> offsets;
  for (int64_t epoch = 0; epoch < 20; ++epoch) {
    EXPECT_EQ(start(1, epoch), start(1, epoch));
    EXPECT_NE(start(1, epoch), start(2, epoch));
    places.insert(start(1, epoch) / kSeqLen);
    offsets.insert(start(1, epoch) % kSeqLen);
  }
  EXPECT_GT(places.size(), 15);
  EXPECT_GT(offsets.size(), 10);
}

TEST_F(Windows, EvaluationScoresEachOfTheTextsTokensOnce) {
  const auto windows = text_dataset(corpus({file("a.txt", "abcde[CLR]fg")}))->evaluation_windows(4);
  TokenBatch batch;
  for (int64_t index = 0; index < windows->size(); ++index) windows->append(index, batch);
  EXPECT_EQ(sequences(batch), (Strings{"^abc>abcd", "de>e_", "^f>fg", "g>_"}));
  EXPECT_EQ(target_bytes(batch, tokenizer), 7);
}

TEST_F(Windows, TargetBytesLeaveOutWhatTheTokenizerAdds) {
  tokenizer.leading_space = true;
  EXPECT_EQ(target_bytes(whole(corpus({file("a.txt", "a é[CLR] b")})), tokenizer), 6);
}

}  // namespace
}  // namespace treadle::test
