#include <fmt/format.h>

#include "core/output_file.h"
#include "support/files.h"
#include "text/samples.h"
#include "text/text_stream.h"

namespace treadle {
namespace {

using namespace test;
using testing::ElementsAre;

// A file laid out as llama2.c's are, with scores that count down from 0.
std::string small_file() {
  std::string file;
  const auto put = [&](auto number) { file.append(reinterpret_cast<const char*>(&number), sizeof(number)); };
  const auto put_token = [&](float score, const std::string& text) {
    put(score);
    put(static_cast<int32_t>(text.size()));
    file += text;
  };
  put(int32_t{6});
  for (const char* name : {"<unk>", "\n<s>\n", "\n</s>\n"}) put_token(0, name);
  for (int byte = 0; byte < 256; ++byte) put_token(0, fmt::format("<0x{:02X}>", byte));
  float place = 0;
  for (const char* text : {"he", " t", "th", " the", "aa", " ", "t", "h", "e", "a", "щ"}) put_token(-place++, text);
  return file;
}

class TokenizerBin : public testing::Test {
 protected:
  std::shared_ptr<const Tokenizer> load(std::string_view bytes) const {
    write_file(folder / "tokenizer.bin", bytes);
    return load_tokenizer(folder / "tokenizer.bin");
  }

  const ScratchFolder folder;
};

TEST_F(TokenizerBin, MergesByScoreAndFallsBackToBytes) {
  const auto tokenizer = load(small_file());
  EXPECT_THAT(pieces_of(*tokenizer, "the thaaaщé"), ElementsAre(" the", " t", "h", "aa", "a", "щ", "\xC3", "\xA9"));
  EXPECT_THAT(pieces_of(*tokenizer, ""), ElementsAre());
  EXPECT_EQ(tokenizer->bos(), 1);
  EXPECT_EQ(tokenizer->eos(), 2);
  EXPECT_TRUE(tokenizer->adds_bos());
}

TEST_F(TokenizerBin, OnlyTheStartOfATextHasTheLeadingSpace) {
  const auto tokenizer = load(small_file());
  const Token the = tokenizer->encode("the", Specials::kAsText).at(0);
  EXPECT_EQ(decode(*tokenizer, std::vector<Token>{1, the, the}), "the the");
  EXPECT_EQ(TextStream(*tokenizer, {}, TextPart::kContinuation).push(the), " the");
  const std::string text = awkward_text(1, 2000);
  EXPECT_EQ(encode_in_parts(*tokenizer, text, 300, Specials::kParse), tokenizer->encode(text, Specials::kParse));
}

TEST_F(TokenizerBin, SurvivesAHuggingFaceFolderByteForByte) {
  through_a_folder(*load(small_file()))->save_llama2c(folder / "again.bin");
  EXPECT_EQ(read_file(folder / "again.bin"), small_file());
}

TEST_F(TokenizerBin, CannotHoldAByteLevelTokenizer) {
  EXPECT_THAT([&] { byte_tokenizer()->save_llama2c(folder / "bytes.bin"); }, FailsWith("byte-level"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(TokenizerBin, CannotHoldATokenizerThatLeavesOutAMerge) {
  load(small_file())->save_hugging_face(folder.path());
  std::string json = read_file(folder / "tokenizer.json");
  write_file(folder / "tokenizer.json", json.erase(json.find("\"t h\","), 6));
  EXPECT_THAT([&] { load_tokenizer(folder.path())->save_llama2c(folder / "again.bin"); }, FailsWith("any two pieces"));
}

TEST_F(TokenizerBin, ADamagedFileIsRefused) {
  const std::string file = small_file();
  for (const size_t size : {size_t{0}, size_t{3}, size_t{10}, size_t{1000}, file.size() - 1}) {
    EXPECT_THAT([&] { load(file.substr(0, size)); }, FailsWith("tokenizer.bin: it is cut short")) << size;
  }
  EXPECT_THAT([&] { load(std::string(file).replace(8, 4, "\xFF\xFF\xFF\x7F")); }, FailsWith("token 0 has"));
  EXPECT_THAT([&] { load(std::string(file).replace(file.find("<0x41>"), 1, "(")); }, FailsWith("not <0x41>"));
  EXPECT_THAT([&] { load("plain text"); }, FailsWith("not a llama2.c tokenizer.bin"));
}

TEST_F(TokenizerBin, Llama2GivesLlamaCppsIdsInBothFormats) {
  const Path file = shared_path("data/llama2c/tokenizer.bin");
  SKIP_WITHOUT(file);
  const auto original = load_tokenizer(file);
  const auto converted = through_a_folder(*original);
  converted->save_llama2c(folder / "again.bin");
  for (const auto& tokenizer : {original, converted, load_tokenizer(folder / "again.bin")}) {
    expect_llama_cpps_ids(*tokenizer, shared_path("data/vocab/ggml-vocab-llama-spm.gguf"));
  }
}

}  // namespace
}  // namespace treadle
