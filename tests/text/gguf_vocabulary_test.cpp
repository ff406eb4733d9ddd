#include "text/gguf_vocabulary.h"

#include <nlohmann/json.hpp>

#include "formats/gguf.h"
#include "text/gguf_splits.h"
#include "text/rule_tokenizer.h"
#include "text/samples.h"

namespace treadle {
namespace {

using namespace test;
using testing::ElementsAre;

Json learned_metadata() { return gguf_metadata(*trained_on(awkward_text(1, 3000), 400), 420); }

Json patched(Json metadata, std::string_view patch) {
  metadata.merge_patch(parse_json(patch, "the patch"));
  return metadata;
}

TEST(GgufVocabulary, LlamaCppsCasesPassAlsoAfterSavingInEitherFormat) {
  SKIP_WITHOUT(shared_path("data/vocab"));
  for (const char* name : {"gpt-2", "deepseek-coder", "llama-spm"}) {
    SCOPED_TRACE(name);
    const Path file = shared_path(fmt::format("data/vocab/ggml-vocab-{}.gguf", name));
    const Json metadata = Gguf(file).metadata("tokenizer.");
    const auto original = tokenizer_from_gguf(metadata);
    const auto saved = through_a_folder(*original);
    const Json written = gguf_metadata(*saved, std::ssize(metadata.at("ggml.tokens")));
    EXPECT_TRUE(written.at("ggml.tokens") == metadata.at("ggml.tokens"));
    for (const auto& tokenizer : {original, saved, tokenizer_from_gguf(written)}) {
      expect_llama_cpps_ids(*tokenizer, file);
      expect_same_behaviour(*tokenizer, *original);
    }
  }
}

TEST(GgufVocabulary, ALearnedTokenizerIsPaddedAndComesBackTheSame) {
  const auto learned = trained_on(awkward_text(1, 3000), 400);
  const Json metadata = gguf_metadata(*learned, 420);
  EXPECT_EQ(metadata.at("ggml.pre"), "gpt-2");
  EXPECT_EQ(metadata.at("ggml.tokens").size(), 420);
  EXPECT_EQ(metadata.at("ggml.token_type").front(), 3);
  EXPECT_EQ(metadata.at("ggml.token_type").back(), 5);
  expect_same_behaviour(*tokenizer_from_gguf(metadata), *learned);
}

TEST(GgufVocabulary, BytesGetAMergeThatNeverApplies) {
  const Json metadata = gguf_metadata(*byte_tokenizer(), 257);
  EXPECT_EQ(metadata.at("ggml.merges").size(), 1);
  expect_same_behaviour(*tokenizer_from_gguf(metadata), *byte_tokenizer());
}

TEST(GgufVocabulary, EveryRuleKeepsItsNameThroughAFolder) {
  Json metadata = learned_metadata();
  for (const NamedSplits& named : named_splits()) {
    metadata["ggml.pre"] = named.names.back();
    const auto tokenizer = tokenizer_from_gguf(metadata);
    const auto saved = through_a_folder(*tokenizer);
    expect_same_behaviour(*saved, *tokenizer);
    EXPECT_EQ(gguf_metadata(*saved, 420).at("ggml.pre"), std::string(named.names.front()));
  }
}

TEST(GgufVocabulary, QwensRuleComposesAccentsAndPartsDigits) {
  const auto qwen = tokenizer_from_gguf(patched(learned_metadata(), R"({"ggml.pre": "qwen2"})"));
  EXPECT_THAT(pieces_of(*qwen, "e\u0301123½\r\n"), ElementsAre("\u00E9", "1", "2", "3", "½", "\r\n"));
}

// Any rule that took quadratic time here would run for minutes, or give up.
TEST(GgufVocabulary, EveryRuleTakesAMegabyteOfOneKindOfCharacter) {
  Json metadata = gguf_metadata(*byte_tokenizer(), 257);
  for (const std::string_view unit : {"a", "A", "7", " ", "\n", "!", "歪", "\u0301"}) {
    std::string text;
    while (text.size() < 1 << 20) text += unit;
    text += '.';
    for (const NamedSplits& named : named_splits()) {
      metadata["ggml.pre"] = named.names.front();
      EXPECT_EQ(tokenizer_from_gguf(metadata)->encode(text, Specials::kAsText).size(), text.size());
    }
  }
}

TEST(GgufVocabulary, UserDefinedTokensMatchInPlainTextAndControlTokensDoNot) {
  Json metadata = learned_metadata();
  metadata["ggml.tokens"][419] = "<think> é";
  metadata["ggml.token_type"][419] = 4;
  const auto original = tokenizer_from_gguf(metadata);
  for (const auto& tokenizer : {original, through_a_folder(*original)}) {
    const std::vector<Token> ids = tokenizer->encode("<think> é<|endoftext|>", Specials::kAsText);
    EXPECT_EQ(ids.front(), 419);
    EXPECT_EQ(decode(*tokenizer, ids), "<think> é<|endoftext|>");
    EXPECT_EQ(tokenizer->piece(418), "");
  }
}

TEST(GgufVocabulary, WhatIsUnsupportedOrCorruptIsRefusedByName) {
  const Json metadata = learned_metadata();
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"ggml.model": "t5"})", "\"t5\""},
      {R"({"ggml.model": null})", "no tokenizer.ggml.model"},
      {R"({"ggml.pre": "superbpe"})", "\"superbpe\""},
      {R"({"ggml.pre": null})", "no tokenizer.ggml.pre"},
      {R"({"ggml.add_eos_token": true})", "add_eos_token"},
      {R"({"ggml.eos_token_id": 419})", "eos_token_id is 419"},
      {R"({"ggml.token_type": [1]})", "1 entries for 420 tokens"},
      {R"({"ggml.tokens": ["a"], "ggml.token_type": [9]})", "unknown type 9"},
      {R"({"ggml.tokens": ["a", "a"], "ggml.token_type": [1, 1]})", "both \"a\""},
      {R"({"ggml.tokens": [], "ggml.token_type": []})", "empty"},
      {R"({"ggml.merges": ["q q"]})", "\"qq\""},
      {R"({"ggml.merges": [7]})", "wrong type"},
      {R"({"ggml.model": "llama"})", "lacks the byte"}};
  for (const auto& refusal : cases) {
    EXPECT_THAT([&] { tokenizer_from_gguf(patched(metadata, refusal.first)); }, FailsWith(refusal.second));
  }
}

TEST(GgufVocabulary, WhatLlamaCppWouldTokenizeDifferentlyIsNotWritten) {
  const auto learned = trained_on("a text to learn from", 300);
  const auto changed = [&](auto change) {
    TokenizerRules rules = learned->rules();
    change(rules);
    return [tokenizer = make_tokenizer(rules)] { gguf_metadata(*tokenizer, 300); };
  };
  EXPECT_THAT(changed([](auto& rules) { rules.splits = {{"[a-z]+"}}; }), FailsWith("splits words by [a-z]+"));
  EXPECT_THAT(changed([](auto& rules) { rules.splits = {}; }), FailsWith("splits words by nothing"));
  EXPECT_THAT(changed([](auto& rules) { rules.normal_form = NormalForm::kNfkc; }), FailsWith("with a normalizer"));
  EXPECT_THAT(changed([](auto& rules) { rules.space_prefix = SpacePrefix::kEvery; }), FailsWith("add_prefix_space"));
  EXPECT_THAT(changed([](auto& rules) { rules.added_tokens[0].strips_left = true; }), FailsWith("strip"));
  EXPECT_THAT([&] { gguf_metadata(*learned, 100); }, FailsWith("the model only 100"));
}

}  // namespace
}  // namespace treadle
