// The formats other than tokenizer.json that a folder may hold.
#include <nlohmann/json.hpp>

#include "core/output_file.h"
#include "text/gguf_vocabulary.h"
#include "text/samples.h"
#include "text/tokenizer_rules.h"

namespace treadle {
namespace {

using namespace test;
using testing::ElementsAre;

std::shared_ptr<const Tokenizer> load_folder(const char* name, std::string_view contents,
                                             std::string_view config = "{}") {
  const ScratchFolder folder;
  write_file(folder / name, contents);
  write_file(folder / "tokenizer_config.json", config);
  return load_tokenizer(folder.path());
}

void expect_to_survive_saving(const Tokenizer& tokenizer) {
  expect_same_behaviour(*through_a_folder(tokenizer), tokenizer);
  expect_same_behaviour(*tokenizer_from_gguf(gguf_metadata(tokenizer, tokenizer.vocab_size() + 3)), tokenizer);
}

// ---- SentencePiece

std::string varint(size_t value) {
  return value < 0x80 ? std::string(1, static_cast<char>(value)) : static_cast<char>(value | 0x80) + varint(value >> 7);
}
std::string number_field(size_t number, size_t value) { return varint(number << 3) + varint(value); }
std::string bytes_field(size_t number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}
std::string piece_field(const std::string& text, float score, size_t type = 1) {
  const std::string score_field = varint(2 << 3 | 5) + std::string(reinterpret_cast<const char*>(&score), 4);
  return bytes_field(1, bytes_field(1, text) + score_field + number_field(3, type));
}

// The arguments are fields that follow, and so override, the usual ones.
std::string sentencepiece_file(const std::string& trainer = "", const std::string& normalizer = "",
                               const std::string& pieces = "") {
  std::string file = piece_field("<unk>", 0, 2) + piece_field("<s>", 0, 3) + piece_field("</s>", 0, 3);
  for (int byte = 0; byte < 256; ++byte) file += piece_field(fmt::format("<0x{:02X}>", byte), 0, 6);
  float score = 2;
  for (const char* text : {"he", "▁t", "th", "▁the", "aa", "▁", "t", "h", "e", "a", "щ"})
    file += piece_field(text, score--);
  return file + pieces + bytes_field(2, number_field(3, 2) + number_field(35, 1) + trainer) +
         bytes_field(3, bytes_field(1, "identity") + number_field(4, 0) + normalizer);
}

TEST(SentencePiece, MergesByScoreAndFallsBackToBytes) {
  const auto tokenizer = load_folder("tokenizer.model", sentencepiece_file());
  EXPECT_THAT(pieces_of(*tokenizer, "the thaaaщé"), ElementsAre(" the", " t", "h", "aa", "a", "щ", "\xC3", "\xA9"));
  EXPECT_THAT(tokenizer->encode("<s></s>", Specials::kParse), ElementsAre(tokenizer->bos(), tokenizer->eos()));
  EXPECT_TRUE(tokenizer->adds_bos());
  expect_to_survive_saving(*tokenizer);
}

TEST(SentencePiece, TheLeadingSpaceFollowsTheModelAndTheConfiguration) {
  const auto without = load_folder("tokenizer.model", sentencepiece_file("", number_field(3, 0)));
  EXPECT_THAT(pieces_of(*without, "t<s>t"), ElementsAre("t", "<s>", "t"));
  expect_to_survive_saving(*without);
  const auto first_only = load_folder("tokenizer.model", sentencepiece_file(), R"({"legacy": false})");
  EXPECT_THAT(pieces_of(*first_only, "t<s>t"), ElementsAre(" t", "<s>", "t"));
  expect_same_behaviour(*through_a_folder(*first_only), *first_only);
}

TEST(SentencePiece, AUserDefinedPieceMatchesInsideAWordAndAddsNoSpace) {
  const auto tokenizer = load_folder("tokenizer.model", sentencepiece_file("", "", piece_field("...", 0, 4)));
  EXPECT_THAT(pieces_of(*tokenizer, "...t...t", Specials::kAsText), ElementsAre(" ", "...", "t", "...", "t"));
  expect_same_behaviour(*through_a_folder(*tokenizer), *tokenizer);
  EXPECT_THAT([&] { gguf_metadata(*tokenizer, 300); }, FailsWith("a space after \"...\""));
}

TEST(SentencePiece, WhatIsUnsupportedOrCorruptIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {sentencepiece_file(number_field(3, 1)), "unigram"},
      {sentencepiece_file(number_field(35, 0)), "byte_fallback"},
      {sentencepiece_file(number_field(24, 1)), "treat_whitespace_as_suffix"},
      {sentencepiece_file("", bytes_field(1, "nmt_nfkc") + bytes_field(2, "map")), "nmt_nfkc"},
      {sentencepiece_file("", number_field(4, 1)), "remove_extra_whitespaces"},
      {sentencepiece_file("", "", piece_field("x", NAN)), "not a number"},
      {sentencepiece_file("", "", piece_field(std::string(2000, 'x'), 0)), "2000 bytes"},
      {sentencepiece_file().substr(0, 1000), "cut short"},
      {"\n" + varint(size_t{1} << 60), "cut short"},
      {"IQ== 0\n", "tiktoken"}};
  for (const auto& refusal : cases) {
    EXPECT_THAT([&] { load_folder("tokenizer.model", refusal.first); }, FailsWith(refusal.second));
  }
}

TEST(SentencePiece, Llama2GivesLlamaCppsIds) {
  const Path file = shared_path("data/llama2c/tokenizer.model");
  SKIP_WITHOUT(file);
  const auto tokenizer = load_tokenizer(file);
  expect_llama_cpps_ids(*tokenizer, shared_path("data/vocab/ggml-vocab-llama-spm.gguf"));
  const std::string word(1 << 20, 'a');
  EXPECT_TRUE(decode(*tokenizer, tokenizer->encode(word, Specials::kAsText)) == word);
}

// ---- tiktoken

// The bytes, then "bc", "ab", "aB", "11", "1111", "xyz" and "a" with the first byte of "歪".
std::string tiktoken_file() {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string file;
  int rank = 0;
  for (; rank < 256; ++rank) file += fmt::format("{}{}== {}\n", kDigits[rank / 4], kDigits[rank % 4 * 16], rank);
  for (const char* token : {"YmM=", "YWI=", "YUI=", "MTE=", "MTExMQ==", "eHl6", "YeY="})
    file += fmt::format("{} {}\n", token, rank++);
  return file;
}

constexpr std::string_view kKimiConfig = R"({
  "tokenizer_class": "TikTokenTokenizer", "bos_token": "[BOS]", "eos_token": "[EOS]",
  "added_tokens_decoder": {"263": {"content": "[BOS]", "special": true}, "264": {"content": "[EOS]", "special": true},
                           "270": {"content": "<think>", "special": false}}})";

TEST(Tiktoken, MergesByRankInsideKimisWords) {
  const auto tokenizer = load_folder("tiktoken.model", tiktoken_file(), kKimiConfig);
  EXPECT_THAT(pieces_of(*tokenizer, "abcaB1111xyz"), ElementsAre("a", "bc", "a", "B", "11", "1", "1", "xyz"));
  EXPECT_THAT(pieces_of(*tokenizer, "a歪"), ElementsAre("a", "\xE6", "\xAD", "\xAA"));
  expect_to_survive_saving(*tokenizer);
  EXPECT_EQ(gguf_metadata(*tokenizer, 600).at("ggml.pre"), "kimi-k2");
}

TEST(Tiktoken, TheConfigurationNamesSomeOfTheSpecialTokens) {
  const auto tokenizer = load_folder("tiktoken.model", tiktoken_file(), kKimiConfig);
  EXPECT_EQ(tokenizer->vocab_size(), 263 + 256);
  EXPECT_THAT(tokenizer->encode("[BOS]<think><|reserved_token_265|>", Specials::kParse), ElementsAre(263, 270, 265));
  EXPECT_EQ(tokenizer->eos(), 264);
  EXPECT_FALSE(tokenizer->adds_bos());
}

TEST(Tiktoken, ABadLineOrAnotherClassIsNamed) {
  const auto with = [](const char* line) { return [=] { load_folder("tiktoken.model", tiktoken_file() + line); }; };
  EXPECT_THAT(with("YW"), FailsWith("line 264: expected"));
  EXPECT_THAT(with("Y*== 263"), FailsWith("line 264: the token is not in base64"));
  EXPECT_THAT(with("YWE= 5"), FailsWith("line 264: another token"));
  EXPECT_THAT(with("YWE= 4000000000"), FailsWith("line 264: the id 4000000000 is too large"));
  EXPECT_THAT([] { load_folder("tiktoken.model", "YQ== 0"); }, FailsWith("lacks the byte 0x00"));
  EXPECT_THAT([] { load_folder("tiktoken.model", "", R"({"tokenizer_class": "QWen"})"); }, FailsWith("QWen"));
}

// ---- RWKV World

constexpr const char* kWorldName = "rwkv_vocab_v20230424.txt";

std::string world_file(std::string_view line_end = "\n") {
  std::string file;
  int id = 1;
  for (; id <= 256; ++id) file += fmt::format("{} b'\\x{:02x}' 1{}", id, id - 1, line_end);
  for (const char* rest : {R"('\n\n' 2)", "'ab' 2", "'abcd' 4", "'bc' 2", R"("'s" 2)", R"('\xa0' 2)", R"('щ \\' 4)",
                           R"('\u3002\U0001f999' 7)", R"(b'\xe6\xad' 2)"}) {
    file += fmt::format("{} {}{}", id++, rest, line_end);
  }
  return file;
}

TEST(World, TakesTheLongestPieceAtEachStep) {
  const auto tokenizer = load_folder(kWorldName, world_file());
  EXPECT_THAT(pieces_of(*tokenizer, "abcabcd's\u00A0щ \\。🦙歪"),
              ElementsAre("ab", "c", "abcd", "'s", "\u00A0", "щ \\", "。🦙", "\xE6\xAD", "\xAA"));
  EXPECT_EQ(tokenizer->eos(), 0);
  EXPECT_FALSE(tokenizer->adds_bos());
  expect_to_survive_saving(*tokenizer);
}

TEST(World, AByteOrderMarkAndOtherLineEndsChangeNothing) {
  const std::string file = "\uFEFF" + world_file("\r\n\r\n");
  expect_same_behaviour(*load_folder(kWorldName, file.substr(0, file.size() - 4)),
                        *load_folder(kWorldName, world_file()));
}

TEST(World, FlasConfigurationAddsTokensButLeavesTheBlankLine) {
  const auto original = load_folder(kWorldName, world_file(), R"({"eos_token": "\n\n", "added_tokens_decoder": {
    "0": {"content": "<end>", "special": true}, "266": {"content": "\n\n", "special": true}, "267": {"content": "<x>"}}})");
  for (const auto& tokenizer : {original, through_a_folder(*original)}) {
    EXPECT_THAT(tokenizer->encode("\n\n<x><end>", Specials::kParse), ElementsAre(257, 267, 0));
    EXPECT_EQ(tokenizer->eos(), 0);
  }
}

TEST(World, TheTemplateThatIsOnlyANameBecomesJinjaAndABlankLineEndsATurn) {
  Json metadata = gguf_metadata(*load_folder(kWorldName, world_file()), 300);
  EXPECT_EQ(metadata.at("ggml.tokens").at(257), R"(\n\n)");
  metadata["chat_template"] = "rwkv-world";
  const Json again = gguf_metadata(*through_a_folder(*tokenizer_from_gguf(metadata)), 300);
  EXPECT_THAT(again.at("chat_template").get<std::string>(),
              testing::HasSubstr("{% if add_generation_prompt %}Assistant:"));
  EXPECT_EQ(again.at("ggml.eot_token_id"), 257);
}

TEST(World, ABadLineIsNamed) {
  const auto with = [](const char* line) { return [=] { load_folder(kWorldName, world_file() + line); }; };
  EXPECT_THAT(with("266 'ab"), FailsWith("line 266: expected"));
  EXPECT_THAT(with("266 xy 2"), FailsWith("line 266: the token is not in quotes"));
  EXPECT_THAT(with("266 'xy' 3"), FailsWith("line 266: the token has 2 bytes, not 3"));
  EXPECT_THAT(with(R"(266 '\x4' 1)"), FailsWith("line 266: a token has a broken escape"));
  EXPECT_THAT(with("0 'xy' 2"), FailsWith("token 0 is text"));
}

TEST(World, TheRealVocabularyGivesItsIdsAlsoInParts) {
  const Path file = shared_path("data/rwkv") / kWorldName;
  SKIP_WITHOUT(file);
  const auto tokenizer = load_tokenizer(file);
  EXPECT_THAT(tokenizer->encode("Hello world\n\n", Specials::kAsText), ElementsAre(33155, 40213, 261));
  EXPECT_EQ(tokenizer->encode(std::string(1 << 20, ' '), Specials::kAsText), std::vector<Token>(1 << 13, 65529));
  const std::string text = awkward_text(3, 20000);
  EXPECT_EQ(encode_in_parts(*tokenizer, text, 2000, Specials::kParse), tokenizer->encode(text, Specials::kParse));
  expect_to_survive_saving(*tokenizer);
}

}  // namespace
}  // namespace treadle
