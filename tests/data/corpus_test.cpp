#include <sys/resource.h>

#include <csignal>

#include "data/fixture.h"

namespace treadle::test {
namespace {

std::string random_text(size_t bytes) {
  const Strings words = {"the ", "loom ", "weaves", ".\n", "  ", "é", "🦙", "12"};
  const Random random(1);
  std::string text;
  for (uint64_t index = 0; text.size() < bytes; ++index) {
    text += random.below(20'000, index) == 0 ? "[CLR]" : words[random.below(words.size(), index)];
  }
  return text;
}

using Corpora = DataTest;

TEST_F(Corpora, DocumentsAreFramedByWhatTheTokenizerHas) {
  struct Case {
    std::optional<Token> bos, eos;
    Strings expected;
    DataCounts counts;
  };
  const Path path = file("a.txt", "abc[CLR]d[CLR]ef");
  for (const Case& row : std::vector<Case>{
           {kBos, kEos, {"^abc>abc$", "^d>d$", "^ef>ef$"}, {3, 9, 9, 0}},
           {kEos, kEos, {"$abc>abc$", "$d>d$", "$ef>ef$"}, {3, 9, 9, 0}},
           {std::nullopt, kEos, {"$abc>abc$", "$d>d$", "$ef>ef$"}, {3, 9, 9, 0}},
           {kBos, std::nullopt, {"^abc>abc^", "^d>d^", "^ef>ef^"}, {3, 9, 9, 0}},
           {std::nullopt, std::nullopt, {"ab>bc", "e>f"}, {3, 6, 3, 0}},
       }) {
    tokenizer.bos_id = row.bos;
    tokenizer.eos_id = row.eos;
    const Corpus data = corpus({path});
    EXPECT_EQ(sequences(whole(data)), row.expected);
    EXPECT_EQ(data.counts(), row.counts);
    EXPECT_EQ(count_tokens(find_sources({.paths = {path}}), tokenizer), row.counts);
  }
}

TEST_F(Corpora, IdsOfAnyWidthSurvive) {
  for (const int64_t vocabulary : {65'535, 65'536, 200'000}) {
    tokenizer.vocabulary = vocabulary;
    EXPECT_EQ(read(file("a.txt", "ab[CLR]c")), "ab$c$");
  }
}

TEST_F(Corpora, TheNumberOfThreadsChangesNothing) {
  const Path path = file("a.txt", random_text(1'500'000));
  const Corpus expected = corpus({path});
  for (const int threads : {2, 5}) {
    const Corpus data = corpus({path}, {.threads = threads});
    EXPECT_EQ(data.fingerprint(), expected.fingerprint());
    EXPECT_TRUE(whole(data).tokens == whole(expected).tokens);
  }
}

TEST_F(Corpora, TheFingerprintFollowsTheContents) {
  const uint64_t fingerprint = corpus({file("a.txt", "ab[CLR]c")}).fingerprint();
  EXPECT_EQ(corpus({file("b.json", R"(["ab", "c"])")}).fingerprint(), fingerprint);
  for (const char* changed : {"ab[CLR]d", "ba[CLR]c", "a[CLR]bc", "abc", "c[CLR]ab"}) {
    EXPECT_NE(corpus({file("a.txt", changed)}).fingerprint(), fingerprint) << changed;
  }
}

TEST_F(Corpora, SplittingSharesNoTarget) {
  const auto [training, held_out] = corpus({file("a.txt", "abcdef")}).split(3);
  EXPECT_EQ(sequences(whole(training)), Strings{"^abc>abcd"});
  EXPECT_EQ(sequences(whole(held_out)), Strings{"def>ef$"});
}

TEST_F(Corpora, ProgressReachesTheEndAndCanCancel) {
  const std::string text = random_text(2'500'000);
  const Path path = file("a.txt", text);
  std::vector<int64_t> reports;
  const Corpus data = corpus({path}, {.progress = [&](int64_t bytes) { reports.push_back(bytes); }});
  ASSERT_GE(reports.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.back(), text.size());

  const auto cancel = [](int64_t bytes) { require(bytes < 1'000'000, "cancelled"); };
  EXPECT_THAT([&] { corpus({path}, {.threads = 3, .progress = cancel}); }, FailsWith("cancelled"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST_F(Corpora, AFullDiskIsAnError) {
  const Path path = file("a.txt", random_text(100'000));
  rlimit before{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{50'000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT(reading(path), FailsWith("cannot write the tokenized data in " + scratch.path().string()));
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
}

using Shards = DataTest;

std::string header(uint32_t magic, uint32_t version, uint32_t count) {
  std::vector<uint32_t> numbers = {magic, version, count};
  numbers.resize(256);
  return id_bytes(numbers);
}

TEST_F(Shards, EveryLayoutSplitsAtBosAndEos) {
  const std::vector<uint16_t> ids = {'a', 'b', kBos, 'c', kEos, kBos, 'd', kEos, 'e', 'f'};
  const std::vector<uint32_t> wide_ids(ids.begin(), ids.end());
  for (const std::string& bytes :
       {id_bytes(ids), header(20240520, 1, 10) + id_bytes(ids), header(20240801, 7, 10) + id_bytes(wide_ids)}) {
    const Corpus data = corpus({file("a.bin", bytes)});
    EXPECT_EQ(sequences(whole(data)), (Strings{"ab>b$", "^c>c$", "^d>d$", "^e>ef"}));
    EXPECT_EQ(data.counts(), (DataCounts{.examples = 4, .tokens = 9, .target_tokens = 8}));
  }
}

TEST_F(Shards, RunOnIntoEachOtherButNotIntoText) {
  const Path shard = file("a.bin", id_bytes<uint16_t>({'a', 'b'}));
  const Path empty = file("b.bin", header(20240520, 1, 0));
  const Corpus data = corpus({file("a.txt", "x"), shard, empty, shard, file("b.txt", "y")});
  EXPECT_EQ(sequences(whole(data)), (Strings{"^x>x$", "^abab>abab$", "^y>y$"}));
}

TEST_F(Shards, DamagedOnesAreRefused) {
  const std::string ids = id_bytes<uint16_t>({1, 2, 3});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {ids + 'x', "truncated"},
      {header(20240520, 1, 4) + ids, "truncated"},
      {header(20240520, 1, 0xFFFFFFFF) + ids, "truncated"},
      {header(20240520, 1, 3).substr(0, 6), "truncated"},
      {header(20240520, 2, 3) + ids, "version 2"},
      {id_bytes<uint16_t>({1, 258}), "token 2 has the id 258"},
      {header(20240801, 7, 2) + id_bytes<uint32_t>({1, 0xFFFFFFFE}), "outside the vocabulary"},
      {id_bytes(std::vector<uint32_t>(100, 'a')), "wider than 16 bits"},
  };
  for (const auto& [bytes, message] : cases) {
    EXPECT_THAT(reading(file("a.bin", bytes)), testing::AllOf(FailsWith("a.bin"), FailsWith(message)));
  }
}

}  // namespace
}  // namespace treadle::test
