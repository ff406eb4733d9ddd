#include "text/tokenizer.h"

#include <thread>

#include "support/files.h"
#include "text/samples.h"

namespace treadle {
namespace {

using namespace test;
using testing::ElementsAre;

TEST(ByteTokenizer, IdsAreBytesAlsoAfterSavingAndLoading) {
  const ScratchFolder folder;
  byte_tokenizer()->save_hugging_face(folder.path());
  for (const auto& tokenizer : {byte_tokenizer(), load_tokenizer(folder.path())}) {
    EXPECT_THAT(tokenizer->encode("a щ<|endoftext|>", Specials::kParse), ElementsAre('a', ' ', 0xD1, 0x89, 256));
    EXPECT_EQ(tokenizer->vocab_size(), 257);
    EXPECT_EQ(tokenizer->bos(), 256);
    EXPECT_EQ(tokenizer->eos(), 256);
    EXPECT_FALSE(tokenizer->adds_bos());
  }
}

TEST(Tokenizer, ATypedSpecialTokenStaysText) {
  EXPECT_EQ(byte_tokenizer()->encode("<|endoftext|>", Specials::kAsText).size(), 13);
}

TEST(Tokenizer, IdsOutsideTheVocabularyHaveNoText) {
  EXPECT_EQ(decode(*byte_tokenizer(), std::vector<Token>{-1, 'a', 257}), "a");
}

TEST(Tokenizer, InvalidUtf8IsRefusedWithItsOffset) {
  EXPECT_THAT([] { byte_tokenizer()->encode("caf\xE9 noir", Specials::kAsText); }, FailsWith("0xE9 at offset 3"));
}

TEST(Tokenizer, DecodingUndoesEncoding) {
  const auto tokenizer = trained_on(awkward_text(1, 2000), 600);
  for (int seed = 0; seed < 300; ++seed) {
    const std::string text = awkward_text(seed, seed % 20);
    ASSERT_EQ(decode(*tokenizer, tokenizer->encode(text, Specials::kAsText)), text);
  }
}

TEST(Tokenizer, ThreadsShareOne) {
  const std::string text = awkward_text(1, 5000);
  const std::vector<Token> expected = trained_on(text, 600)->encode(text, Specials::kParse);
  const auto tokenizer = trained_on(text, 600);
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { EXPECT_EQ(tokenizer->encode(text, Specials::kParse), expected); });
  }
}

TEST(Tokenizer, AMegabyteWithoutASpaceIsOneWord) {
  const auto tokenizer = trained_on(std::string(16, 'a'), 300);
  EXPECT_EQ(tokenizer->encode(std::string(1 << 20, 'a'), Specials::kAsText).size(), 1 << 16);
}

TEST(Tokenizer, EncodingInPartsGivesTheSameIds) {
  const std::string text = awkward_text(2, 5000);
  const auto tokenizer = trained_on(text, 600);
  for (const Specials specials : {Specials::kAsText, Specials::kParse}) {
    for (const size_t buffer_size : {500, 4001}) {
      EXPECT_EQ(encode_in_parts(*tokenizer, text, buffer_size, specials), tokenizer->encode(text, specials));
    }
  }
}

TEST(Tokenizer, OneHugeWordIsCutAfterItsLastWholeCharacter) {
  EXPECT_EQ(byte_tokenizer()->last_cut(std::string(1000, 'a') + "щ\xF0\x9F"), 1002);
  EXPECT_EQ(byte_tokenizer()->last_cut("\xF0\x9F"), 0);
}

TEST(Tokenizer, AMissingFileIsNamed) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { load_tokenizer(folder.path()); }, FailsWith(folder / "tokenizer.json"));
}

}  // namespace
}  // namespace treadle
