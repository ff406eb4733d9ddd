#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "core/random.h"
#include "data/example_fixture.h"

namespace treadle::test {
namespace {

class ExampleWindows : public ExampleTest {
 protected:
  ExampleWindows() {
    options.tokenizer = bytes_with_bos();
    options.chat_template.reset();
  }

  // Pairs whose prompts are their numbers, with completions of 1 to `longest` letters.
  Path numbered(int records, int longest, Random random) const {
    std::string table = "prompt,completion\n";
    for (int at = 0; at < records; ++at)
      table += fmt::format("{},{}\n", at, std::string(1 + random.below(longest, at), 'x'));
    return file("a.csv", table);
  }

  static Strings epoch_of(const TrainingWindows& windows, int64_t epoch, int64_t seq_len) {
    Strings all;
    for (int64_t index = 0; index < windows.windows_per_epoch(); ++index) {
      TokenBatch batch;
      windows.append(epoch, index, batch);
      EXPECT_LE(std::ssize(batch.tokens), seq_len);
      all.append_range(sequences(batch));
    }
    return all;
  }
};

TEST_F(ExampleWindows, HoldWholeExamplesWithOnlyTheAnswersAsTargets) {
  const auto data = open(file("a.csv", "prompt,completion\nab,c\nd,e\nf,ghijkl\n"));
  const Strings expected = {"^abc>__c^", "^de>_e^", "^fghijkl>_ghijkl^"};
  EXPECT_EQ(epoch_of(*data->training_windows(8, 1, false), 3, 8), expected);
  EXPECT_THAT([&] { data->training_windows(7, 1, true); }, FailsWith("an example has 9 tokens"));

  const auto windows = data->evaluation_windows(7);
  ASSERT_EQ(windows->size(), 2);
  TokenBatch batch;
  for (const int64_t index : {0, 1}) windows->append(index, batch);
  EXPECT_EQ(sequences(batch), expected);
}

RC_GTEST_FIXTURE_PROP(ExampleWindows, AnEpochHasEveryExampleOnce, (uint64_t seed, uint8_t epoch)) {
  const auto data = open(numbered(*rc::gen::inRange(1, 60), *rc::gen::inRange(1, 30), Random(seed)));
  const int64_t seq_len = data->longest_example() + *rc::gen::inRange(-1, 50);
  const Strings found = epoch_of(*data->training_windows(seq_len, seed, true), epoch, seq_len);
  RC_ASSERT(std::ssize(found) == data->counts().examples);
  RC_ASSERT(std::ranges::is_permutation(found, epoch_of(*data->training_windows(seq_len, 0, false), 0, seq_len)));
}

TEST_F(ExampleWindows, AreNearlyFullAndDependOnlyOnSeedAndEpoch) {
  const auto data = open(numbered(2000, 200, Random(1)));
  const auto windows = data->training_windows(256, 1, true);
  EXPECT_LT(windows->windows_per_epoch() * 256, data->size() * 102 / 100);
  const Strings first = epoch_of(*windows, 0, 256);
  EXPECT_TRUE(first != epoch_of(*windows, 1, 256));
  EXPECT_TRUE(first != epoch_of(*data->training_windows(256, 2, true), 0, 256));
  EXPECT_TRUE(first == epoch_of(*data->training_windows(256, 1, true), 0, 256));
}

TEST_F(ExampleWindows, TheFingerprintFollowsTokensAndTargetsButNotThreads) {
  const Path large = numbered(5000, 200, Random(1));
  const uint64_t alone = open(large)->fingerprint();
  options.tokenizing.threads = 3;
  EXPECT_EQ(open(large)->fingerprint(), alone);
  std::set<uint64_t> prints;
  for (const char* rows : {"a,bc", "ab,c", "a,bd"})
    prints.insert(open(file("b.csv", std::string("prompt,answer\n") + rows))->fingerprint());
  EXPECT_EQ(prints.size(), 3);
}

TEST_F(ExampleWindows, WholeConversationsFromAllOverAreHeldOut) {
  // Only the last answer is shown as it was said, so each conversation takes two examples.
  options.chat_template =
      "{% for m in messages %}{{ m.content if loop.last or m.role == 'user' else '-' }}{{ eos_token }}{% endfor %}";
  std::string records;
  for (int at = 100; at < 300; ++at)
    records += fmt::format(R"({{"history": [["{}", "a"]], "instruction": "b", "output": "c"}})", at);
  const auto data = open(file("a.jsonl", records));
  const auto numbers_in = [&](const Dataset& part) {
    std::multiset<int> numbers;
    for (const std::string& text : shown(part)) numbers.insert(std::stoi(text.substr(text.find_first_of("12"))));
    return numbers;
  };

  const auto [training, held_out] = data->split(data->size() / 10 + 7, 1);
  const std::multiset<int> held = numbers_in(*held_out);
  EXPECT_EQ(held.size(), 40);
  for (const int number : held) EXPECT_EQ(held.count(number), 2);
  for (const int number : numbers_in(*training)) EXPECT_FALSE(held.contains(number));
  EXPECT_EQ(training->size() + held_out->size(), data->size());
  EXPECT_LT(*held.begin(), 150);
  EXPECT_GT(*held.rbegin(), 250);
  EXPECT_NE(held, numbers_in(*data->split(held_out->size(), 2).held_out));
  EXPECT_EQ(data->split(3, 1).held_out, nullptr);
  EXPECT_GT(data->split(data->size(), 1).training->size(), 0);
}

}  // namespace
}  // namespace treadle::test
