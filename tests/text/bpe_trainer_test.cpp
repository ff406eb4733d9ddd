#include "text/bpe_trainer.h"

#include <nlohmann/json.hpp>

#include "core/json.h"
#include "support/files.h"
#include "text/samples.h"

namespace treadle {
namespace {

using namespace test;
using testing::ElementsAre;

std::vector<std::string> learned_pieces(const Tokenizer& tokenizer) {
  std::vector<std::string> pieces;
  for (Token id = 257; id < tokenizer.vocab_size(); ++id) pieces.emplace_back(tokenizer.piece(id));
  return pieces;
}

// BPE on one word, recounting every pair before every merge.
std::vector<std::string> learn_slowly(std::string_view word) {
  std::vector<std::string> symbols;
  for (const char letter : word) symbols.emplace_back(1, letter);
  std::vector<std::string> learned;
  while (symbols.size() > 1) {
    std::map<std::pair<std::string, std::string>, int> counts;
    for (size_t at = 1; at < symbols.size(); ++at) ++counts[{symbols[at - 1], symbols[at]}];
    const auto [left, right] = std::max_element(counts.rbegin(), counts.rend(), [](const auto& a, const auto& b) {
                                 return a.second < b.second;
                               })->first;
    learned.push_back(left + right);
    for (size_t at = 1; at < symbols.size(); ++at) {
      if (symbols[at - 1] != left || symbols[at] != right) continue;
      symbols[at - 1] += right;
      symbols.erase(symbols.begin() + static_cast<int64_t>(at));
    }
  }
  return learned;
}

TEST(BpeTrainer, ReproducesTheReferenceMergesAndIds) {
  const Path reference = shared_path("data/bpe-train");
  SKIP_WITHOUT(reference);
  const ScratchFolder folder;
  trained_on(read_file(reference / "corpus.en"), 500)->save_hugging_face(folder.path());
  const Json model = read_json(folder / "tokenizer.json")["model"];
  std::string merges;
  for (const Json& merge : model["merges"]) merges += merge.get<std::string>() + '\n';
  EXPECT_EQ(merges, read_file(reference / "train-bpe-reference-merges.txt"));
  EXPECT_EQ(json_text(model["vocab"]), json_text(read_json(reference / "train-bpe-reference-vocab.json")));
}

TEST(BpeTrainer, AgreesWithRecountingUntilNoPairIsLeft) {
  for (int seed = 0; seed < 100; ++seed) {
    std::string word;
    for (int index = 0; index < seed; ++index) word += "aaabc"[Random(seed).below(5, index)];
    ASSERT_EQ(learned_pieces(*trained_on(word, 10000)), learn_slowly(word)) << word;
  }
}

TEST(BpeTrainer, NeverMergesTheSpecialTokenOrAcrossIt) {
  EXPECT_THAT(learned_pieces(*trained_on("ab<|endoftext|>ab<|endoftext|>", 1000)), ElementsAre("ab"));
}

TEST(BpeTrainer, AHugeWordGivesPiecesOfBoundedSize) {
  EXPECT_EQ(learned_pieces(*trained_on(std::string(1 << 20, 'a'), 1000)).back(), std::string(256, 'a'));
}

TEST(BpeTrainer, TheSavedTokenizerGivesTheSameIds) {
  const std::string text = awkward_text(3, 2000);
  const auto trained = trained_on(text, 500);
  const ScratchFolder folder;
  trained->save_hugging_face(folder.path());
  const auto loaded = load_tokenizer(folder.path());
  EXPECT_EQ(loaded->encode(text, Specials::kParse), trained->encode(text, Specials::kParse));
  EXPECT_EQ(loaded->bos(), 0);
  EXPECT_EQ(loaded->eos(), 0);
  EXPECT_FALSE(loaded->adds_bos());
}

TEST(BpeTrainer, RefusesATinyVocabularyAndInvalidText) {
  EXPECT_THAT([] { trained_on("text", 256); }, FailsWith("need 257"));
  EXPECT_THAT([] { trained_on("\xFF", 300); }, FailsWith("not UTF-8"));
}

}  // namespace
}  // namespace treadle
