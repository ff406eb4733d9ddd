#include <map>

#include "data/example_fixture.h"

namespace treadle::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using RecordKinds = ExampleTest;

TEST_F(RecordKinds, EverySpellingOfAChatGivesTheSameExample) {
  const std::string turns = R"({"role": "user", "content": "a"}, {"role": "assistant", "content": "b"},
                               {"role": "user", "content": "c"}, {"role": "assistant", "content": "4"})";
  for (
      const std::string& record : Strings{
          R"({"messages": [{"role": "system", "content": "S"}, )" + turns + "]}",
          R"([{"system": "S", "prompt": "a", "tools": null, "conversation": [)" + turns + "]}]",
          R"({"system": "S", "tools": "", "conversations": [{"from": "human", "value": "a", "weight": null},
               {"from": "gpt", "value": "b", "weight": 1.0}, {"from": "Human", "value": "c"}, {"from": "gpt", "value": "4"}]})",
          R"({"messages": null, "System": "S", "history": [["a", "b"]], "instruction": "c", "input": "", "output": 4})",
      }) {
    EXPECT_THAT(shown(record), ElementsAre("s:S$u:a$a:⟦b$⟧u:c$a:⟦4$⟧")) << record;
  }
}

TEST_F(RecordKinds, EverySpellingOfAToolCallGivesTheSameExample) {
  for (
      const char* record : {
          R"({"tools": [{"type": "function", "function": {"name": "f"}}], "messages": [{"role": "user", "content": "a"},
               {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": "{\"x\": 1}"}}]},
               {"role": "tool", "content": "b"}, {"role": "assistant", "content": "c"}]})",
          R"({"tools": [{"type": "function", "function": {"name": "f", "strict": null}}], "messages": [
               {"role": "user", "content": "a", "tool_calls": null},
               {"role": "assistant", "content": null, "tool_calls": [{"function": {"name": "f", "arguments": {"x": 1, "y": null}}}]},
               {"role": "tool", "content": "b", "tool_calls": null}, {"role": "assistant", "content": "c", "tool_calls": null}]})",
          R"({"tools": "[{\"name\": \"f\"}]", "conversations": [{"from": "human", "value": "a"},
               {"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"x\": 1}}"},
               {"from": "observation", "value": "b"}, {"from": "gpt", "value": "c"}]})",
      }) {
    EXPECT_THAT(shown(record),
                ElementsAre(R"([{"type": "function", "function": {"name": "f"}}]u:a$a:⟦f{"x": 1}$⟧t:b$a:⟦c$⟧)"))
        << record;
  }
}

TEST_F(RecordKinds, AnswersInThePromptOrWithNoWeightAreNoTargets) {
  for (
      const char* record : {
          R"({"prompt": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}, {"role": "user", "content": "c"}],
               "completion": [{"role": "assistant", "content": "d"}]})",
          R"({"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b", "weight": 0.0},
               {"role": "user", "content": "c"}, {"role": "assistant", "content": "d"}]})",
      }) {
    EXPECT_THAT(shown(record), ElementsAre("u:a$a:b$u:c$a:⟦d$⟧")) << record;
  }
}

TEST_F(RecordKinds, APairNeedsNoTemplateButUsesTheModelsOwn) {
  const Path pairs =
      file("a.jsonl", R"({"prompt": "a", "completion": " b"} {"question": "c", "context": "d", "answer": "e"})");
  EXPECT_THAT(shown(*open(pairs)), ElementsAre("u:a$a:⟦ b$⟧", "u:c\n\nd$a:⟦e$⟧"));
  EXPECT_EQ(open(pairs)->counts().chats, 2);
  options.chat_template.reset();
  EXPECT_THAT(shown(*open(pairs)), ElementsAre("a⟦ b$⟧", "c\n\nd⟦e$⟧"));
  options.tokenizer = bytes_with_bos();
  EXPECT_THAT(shown(*open(pairs)), ElementsAre("$a⟦ b$⟧", "$c\n\nd⟦e$⟧"));
  EXPECT_EQ(open(pairs)->counts().chats, 0);
  EXPECT_EQ(open(file("b.jsonl", R"({"instruction": "a", "output": "b"})"))->counts().chats, 1);
}

TEST_F(RecordKinds, ASpecialTokensSpellingStaysText) {
  options.chat_template.reset();
  EXPECT_EQ(open(file("a.csv", "prompt,completion\n<|endoftext|>,<|endoftext|>"))->counts().tokens, 13 + 13 + 1);
}

TEST_F(RecordKinds, ATablesCellMayHoldMessages) {
  EXPECT_THAT(shown(R"(,Messages
0,"[{""role"": ""user"", ""content"": ""a""}, {""role"": ""assistant"", ""content"": ""b""}]")",
                    "a.csv"),
              ElementsAre("u:a$a:⟦b$⟧"));
  EXPECT_THAT(shown("prompt\tresponse\n[{\"role\": \"user\", \"content\": \"a\"}]\tb\n[1]\t[2]", "a.tsv"),
              ElementsAre("u:a$a:⟦b$⟧", "u:[1]$a:⟦[2]$⟧"));
}

TEST_F(RecordKinds, ATextFieldGoesFirstUnlessExamplesArePreferred) {
  const Path path = file(
      "a.jsonl", R"({"instruction": "a", "output": "b", "text": "c"} {"instruction": "d", "output": "", "text": "e"})");
  EXPECT_FALSE(open(path)->has_examples());
  source_options.prefer_examples = true;
  EXPECT_THAT(shown(*open(path)), ElementsAre("u:a$a:⟦b$⟧"));
  source_options.text_field = "output";
  EXPECT_EQ(read(path), "b$");
}

TEST_F(RecordKinds, PlainTextBesideExamplesIsTrainedWhole) {
  file("a.jsonl", R"({"text": "ab[CLR]c"} {"text": null, "prompt": "d", "completion": "e"} {"text": ""})");
  file("b.txt", "0123456789");
  options.most_example_tokens = 9;
  const auto data = open(folder.path());
  EXPECT_THAT(shown(*data), ElementsAre("$⟦ab$⟧", "$⟦c$⟧", "u:d$a:⟦e$⟧", "$⟦01234567⟧", "7⟦89$⟧"));
  EXPECT_EQ(data->counts(), (DataCounts{.examples = 4, .tokens = 28, .target_tokens = 18, .dropped = 1, .chats = 1}));
  EXPECT_THAT(remarks, ElementsAre(HasSubstr("a.jsonl has plain text"), HasSubstr("line 1: the record is empty")));
  file("c.bin", "abcd");
  EXPECT_THAT(opening(folder.path()), FailsWith("c.bin is a token shard"));
}

TEST_F(RecordKinds, TheFirstBadRecordIsNamed) {
  std::string good;
  for (int line = 1; line < 137; ++line) good += "{\"prompt\": \"a\", \"completion\": \"b\"}\n";
  options.tokenizing.threads = 2;
  for (const auto& [bad, cause] : std::map<std::string, std::string>{
           {R"({"prompt": "a", "complete": "b"})", "the record has the fields (prompt, complete)"},
           {R"({"prompt": {"0": "a"}, "completion": "b"})", R"("prompt" must be a string)"},
           {R"({"messages": {"role": "user"}})", R"("messages" must be a list)"},
           {R"({"messages": "[{'role': 'user'}]"})", R"("messages" is a list as Python prints it)"},
           {R"({"messages": [{"role": "user", "content": null}]})", "message 1: its content is null"},
           {R"({"messages": ["a"]})", "message 1: it is not an object"},
           {R"({"messages": [{"content": "a"}]})", R"(message 1: it has no "role")"},
           {R"({"messages": [{"role": "user", "text": "a"}]})", R"(message 1: it has no "content")"},
           {R"({"messages": [{"role": "assistent", "content": "a"}]})", R"(message 1: its role is "assistent")"},
           {R"({"messages": [{"role": "assistant", "content": "a", "weight": 0.5}]})", "message 1: its weight is 0.5"},
           {R"({"instruction": "a", "output": "b", "history": ["c"]})", R"("history" must be a list of pairs)"},
           {R"({"prompt": "a", "completion": "b", "tools": [7]})", "a tool or a call to one must be an object"},
           {R"({"prompt": "a")", "the record is not valid JSON"},
           {"[]", "the record is a JSON array"},
           {std::string(9999, '[') + std::string(9999, ']'), "the record nests deeper"},
       }) {
    EXPECT_THAT(opening(file("a.jsonl", good + bad + "\n{} nonsense")), FailsWith("a.jsonl, line 137: " + cause));
  }
  options.chat_template =
      "{% if messages[0].content == 'no' %}{{ raise_exception('Not that') }}{% endif %}" + std::string(kTemplate);
  EXPECT_THAT(opening(file("a.jsonl", good + R"({"prompt": "no", "completion": "b"})")),
              testing::AllOf(FailsWith("a.jsonl, line 137: "), FailsWith("Not that")));
}

using LongExamples = ExampleTest;

TEST_F(LongExamples, AreCutOrDroppedAndCounted) {
  const Path path = file("a.jsonl", R"({"prompt": "a", "completion": "bcd"}
      {"prompt": "a", "completion": "bcdefgh"}
      {"prompt": "abcdefgh", "completion": "i"}
      {"instruction": "c", "output": "d", "history": [["a", "b"]]}
      {"prompt": "a", "completion": null}
      {"instruction": null, "input": "", "output": "a"})");
  options.most_example_tokens = 10;
  const auto data = open(path);
  EXPECT_THAT(shown(*data), ElementsAre("u:a$a:⟦bcd$⟧", "u:a$a:⟦bcde⟧", "u:a$a:⟦b$⟧"));
  EXPECT_EQ(data->counts(),
            (DataCounts{.examples = 3, .tokens = 28, .target_tokens = 10, .dropped = 3, .cut = 2, .chats = 3}));
  EXPECT_THAT(remarks, ElementsAre(HasSubstr("a.jsonl, line 3: the record has no answer within its first 10 tokens"),
                                   HasSubstr("a.jsonl, line 5: the record has no answer to train on"),
                                   HasSubstr("a.jsonl, line 6: the record has no prompt")));

  const DataSurvey survey = survey_dataset(sources(path), options);
  EXPECT_EQ(survey.counts, data->counts());
  EXPECT_EQ(survey.size, data->size());
  EXPECT_EQ(survey.longest_example, 10);
  EXPECT_EQ(survey.first_example->tokens, data->example(0)->tokens);

  options.most_example_tokens = 6;
  EXPECT_THAT(opening(path),
              testing::AllOf(FailsWith("no example is left"), FailsWith("line 1"), FailsWith("--seq-len")));
}

TEST(MarkedText, ShowsTargetsAndNoControlCharacters) {
  const Example example{{0x1B, 0xC3, 0xA9, 'b', 256}, {false, false, false, true, true}};
  EXPECT_EQ(marked_text(example, *byte_tokenizer(), false), "\uFFFDé⟦b<|endoftext|>⟧");
  EXPECT_EQ(marked_text(example, *byte_tokenizer(), true), "\x1b[2m\uFFFDé\x1b[0m\x1b[1;32mb<|endoftext|>\x1b[0m");
}

}  // namespace
}  // namespace treadle::test
