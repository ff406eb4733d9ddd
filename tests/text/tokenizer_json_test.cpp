#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/output_file.h"
#include "support/files.h"
#include "text/samples.h"

namespace treadle {
namespace {

using namespace test;
using testing::ElementsAre;

constexpr std::string_view kSmallFile = R"({
  "added_tokens": [{"id": 15, "content": "<s>", "special": true}],
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "model": {
    "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "1": 4, "Ã": 5, "©": 6, "<": 7, "s": 8, ">": 9,
              "bc": 10, "ab": 11, "11": 12, "aĠ": 13, "abc": 14},
    "merges": ["b c", ["a", "b"], "1 1", "a Ġ"]}})";

class TokenizerJson : public testing::Test {
 protected:
  // `patch` is a JSON merge patch.
  std::shared_ptr<const Tokenizer> load(std::string_view patch, std::string_view config = "{}") const {
    Json file = parse_json(base, "the base");
    file.merge_patch(parse_json(patch, "the patch"));
    write_json(folder / "tokenizer.json", file);
    write_file(folder / "tokenizer_config.json", config);
    return load_tokenizer(folder.path());
  }

  std::vector<std::string> pieces(std::string_view patch, std::string_view text) const {
    return pieces_of(*load(patch), text);
  }

  const ScratchFolder folder;
  std::string base{kSmallFile};
};

TEST_F(TokenizerJson, MergesByRankInsideWords) {
  EXPECT_THAT(pieces("{}", "abca ab111"), ElementsAre("a", "bc", "a", " ", "ab", "11", "1"));
}

TEST_F(TokenizerJson, DropsBytesThatTheVocabularyLacks) { EXPECT_THAT(pieces("{}", "azb"), ElementsAre("ab")); }

TEST_F(TokenizerJson, IgnoreMergesTakesWholeWords) {
  EXPECT_THAT(pieces(R"({"model": {"ignore_merges": true}})", "abc1abca"), ElementsAre("abc", "1", "a", "bc", "a"));
}

TEST_F(TokenizerJson, PreTokenizersRunInSequence) {
  const auto before_bytes = [](const std::string& step) {
    return R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [)" + step +
           R"(, {"type": "ByteLevel", "use_regex": false}]}})";
  };
  EXPECT_THAT(pieces(before_bytes(R"({"type": "Digits", "individual_digits": true})"), "a 11"),
              ElementsAre("a ", "1", "1"));
  EXPECT_THAT(
      pieces(before_bytes(R"({"type": "Split", "pattern": {"Regex": "1{1,3}"}, "behavior": "Isolated"})"), "1111"),
      ElementsAre("11", "1", "1"));
  EXPECT_THAT(pieces(before_bytes(R"({"type": "Split", "pattern": {"String": "c"}, "behavior": "Removed"})"), "acb"),
              ElementsAre("a", "b"));
}

TEST_F(TokenizerJson, NfcComposesAccents) {
  EXPECT_THAT(pieces(R"({"normalizer": {"type": "NFC"}})", "ae\u0301b"), ElementsAre("a", "\xC3", "\xA9", "b"));
}

TEST_F(TokenizerJson, AddedTokensMatchLongestFirstAndMayStripSpace) {
  const auto tokenizer = load(R"({"added_tokens": [{"id": 15, "content": "<s>", "special": true, "lstrip": true},
      {"id": 16, "content": "cc"}, {"id": 17, "content": "ccc", "rstrip": true}]})");
  EXPECT_THAT(pieces_of(*tokenizer, "ccc cc <s> "), ElementsAre("ccc", "cc", "<s>", " "));
  EXPECT_THAT(pieces_of(*tokenizer, "cc<s>", Specials::kAsText), ElementsAre("cc", "<", "s", ">"));
}

TEST_F(TokenizerJson, BosAndEosComeFromTheTemplateAndTheConfiguration) {
  const auto with_template = load(R"({"post_processor": {"type": "TemplateProcessing",
      "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}})",
                                  R"({"eos_token": {"content": ">"}})");
  EXPECT_EQ(with_template->bos(), 15);
  EXPECT_EQ(with_template->eos(), 9);
  EXPECT_TRUE(with_template->adds_bos());
  EXPECT_FALSE(load("{}", R"({"bos_token": "<s>"})")->adds_bos());
  EXPECT_EQ(load("{}", R"({"bos_token": null})")->bos(), std::nullopt);
  EXPECT_THAT([&] { load("{}", R"({"eos_token": "<end>"})"); }, FailsWith("<end>"));
}

TEST_F(TokenizerJson, MetaspacePrefixesWhatItsSchemeSays) {
  Json file = parse_json(R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false},
      "added_tokens": [{"id": 259, "content": "<s>", "special": true}],
      "model": {"byte_fallback": true, "vocab": {"▁": 256, "a": 257, "▁a": 258}, "merges": ["▁ a"]}})",
                         "the base");
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (int byte = 0; byte < 256; ++byte) {
    file["model"]["vocab"][std::string{'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'}] = byte;
  }
  base = json_text(file);
  EXPECT_THAT(pieces(R"({"pre_tokenizer": {"prepend_scheme": "always"}})", " a<s>a"), ElementsAre(" a", "<s>", " a"));
  EXPECT_THAT(pieces(R"({"pre_tokenizer": {"prepend_scheme": "first"}})", "a<s>a"), ElementsAre(" a", "<s>", "a"));
  EXPECT_THAT(pieces(R"({"pre_tokenizer": {"prepend_scheme": "never"}})", "a▁a"), ElementsAre("a", " a"));
  constexpr std::string_view kAsInGemma = R"({
    "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    "pre_tokenizer": {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}})";
  EXPECT_THAT(pieces(kAsInGemma, "a a"), ElementsAre("a", " a"));
}

TEST_F(TokenizerJson, SavingKeepsWhatWasLoaded) {
  write_file(folder / "chat_template.jinja", "{{ messages }}");
  load(R"({"truncation": {"max_length": 5}})", R"({"chat_template": "{{ x }}"})")->save_hugging_face(folder / "copy");
  EXPECT_EQ(read_file(folder / "copy/tokenizer.json"), read_file(folder / "tokenizer.json"));
  EXPECT_EQ(read_file(folder / "copy/chat_template.jinja"), "{{ messages }}");
  EXPECT_EQ(json_text(read_json(folder / "copy/tokenizer_config.json")["chat_template"]), "\"{{ x }}\"");
}

TEST_F(TokenizerJson, WhatIsUnsupportedOrCorruptIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"model": {"type": "Unigram"}})", "Unigram"},
      {R"({"model": {"dropout": 0.1}})", "dropout"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"},
      {R"({"model": {"unk_token": "a"}})", "unk_token"},
      {R"({"normalizer": {"type": "Lowercase"}})", "Lowercase"},
      {R"({"pre_tokenizer": {"type": "Whitespace"}})", "Whitespace"},
      {R"({"pre_tokenizer": null})", "ByteLevel"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"String": "a"}, "behavior": "Contiguous"}})", "Contiguous"},
      {R"({"post_processor": {"type": "RobertaProcessing"}})", "RobertaProcessing"},
      {R"({"decoder": {"type": "WordPiece"}})", "WordPiece"},
      {R"({"added_tokens": [{"id": 15, "content": "x", "single_word": true}]})", "single_word"},
      {R"({"added_tokens": [{"id": 99, "content": "x"}]})", "id 99, expected 15"},
      {R"({"model": {"vocab": {"a": 1}}})", "another token has too"},
      {R"({"model": {"vocab": {"a": 4000000000}}})", "no valid id"},
      {R"({"model": {"merges": ["c c"]}})", "\"cc\", which is not in the vocabulary"},
      {R"({"model": {"merges": ["a b", "ab"]}})", "merge 2 is not a pair"},
      {R"({"model": {"merges": 3}})", "wrong type"},
      {R"({"model": null})", "model"}};
  for (const auto& refusal : cases) EXPECT_THAT([&] { load(refusal.first); }, FailsWith(refusal.second));
}

TEST_F(TokenizerJson, OnlyTheModelsOwnTablesCountHoweverTheyAreWritten) {
  write_file(folder / "tokenizer.json",
             "\uFEFF"
             R"({"note": {"vocab": {"x": 0}, "merges": ["\"model\": {"]},)"
             "\r\n"
             R"("mod\u0065l" : {"merges": [["\"", "\\"], "\u0120 \""], "more": {"vocab": {"y": 1}},
         "vocab": {"\"": 0, "\\": 1, "\"\\": 2, "\u0120": 3, "Ġ\"": 4}},
       "pre_tokenizer": {"type": "ByteLevel"}})");
  EXPECT_THAT(pieces_of(*load_tokenizer(folder.path()), R"("\ "xy)"), ElementsAre(R"("\)", R"( ")"));
}

TEST_F(TokenizerJson, TheConfigurationMayAddTokensAndATemplate) {
  const auto tokenizer = load("{}", R"({"added_tokens_decoder": {"17": {"content": "<t>"}},
    "chat_template": [{"name": "tools", "template": "x"}, {"name": "default", "template": "y"}]})");
  EXPECT_THAT(tokenizer->encode("a<t>", Specials::kAsText), ElementsAre(0, 17));
  EXPECT_EQ(tokenizer->rules().chat_template, "y");
  EXPECT_THAT([&] { load("{}", R"({"added_tokens_decoder": {"4000000000": {"content": "x"}}})"); },
              FailsWith("far past"));
}

TEST_F(TokenizerJson, ATruncatedFileIsNamed) {
  EXPECT_THAT([&] { load("{}", "{"); }, FailsWith("tokenizer_config.json is not valid JSON"));
  write_file(folder / "tokenizer_config.json", "{}");
  for (size_t size = 0; size < kSmallFile.size(); size += 7) {
    write_file(folder / "tokenizer.json", kSmallFile.substr(0, size));
    EXPECT_THAT([&] { load_tokenizer(folder.path()); }, FailsWith("tokenizer.json: ")) << size;
  }
}

}  // namespace
}  // namespace treadle
