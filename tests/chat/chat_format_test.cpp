#include "chat/chat_format.h"

#include <rapidcheck.h>

#include "core/output_file.h"
#include "text/gguf_vocabulary.h"
#include "text/rule_tokenizer.h"
#include "text/samples.h"

namespace treadle::test {
namespace {

using testing::ElementsAre;

constexpr Token kEos = 256;
constexpr Token kOpen = 257;
constexpr Token kClose = 258;
constexpr Token kThink = 259;

constexpr std::string_view kMarkup =
    "{% for m in messages %}<open>{{ m.role }}\n{{ m.content }}<close>\n{% endfor %}"
    "{% if add_generation_prompt %}<open>assistant\n{% endif %}";

TokenizerRules markup_rules(bool normalized = false) {
  TokenizerRules rules = byte_tokenizer()->rules();
  define_added_token(rules, {.id = kOpen, .content = "<open>", .normalized = normalized});
  define_added_token(rules, {.id = kClose, .content = "<close>", .normalized = normalized});
  define_added_token(rules, {.id = kThink, .content = "<think>", .special = false});
  if (normalized) rules.normal_form = NormalForm::kNfkc;
  return rules;
}

ChatFormat format_of(std::string_view source, TokenizerRules rules = markup_rules()) {
  return ChatFormat(make_tokenizer(std::move(rules)), std::string(source));
}

// The user's and the assistant's in turn.
Conversation turns(const std::vector<std::string>& contents) {
  Conversation conversation{Json::array()};
  for (const std::string& content : contents) {
    const char* role = conversation.messages.size() % 2 == 0 ? "user" : "assistant";
    conversation.messages.push_back({{"role", role}, {"content", content}});
  }
  return conversation;
}

Conversation parsed(std::string_view messages) { return {parse_json(messages, "test")}; }

// Trained stretches are in brackets.
std::vector<std::string> shown(const std::vector<Example>& examples) {
  const auto tokenizer = make_tokenizer(markup_rules());
  std::vector<std::string> texts;
  for (const auto& [tokens, trained] : examples) {
    std::string& text = texts.emplace_back();
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (trained[at] && !trained[at - 1]) text += '[';
      text += tokenizer->piece(tokens[at]);
      if (trained[at] && (at + 1 == tokens.size() || !trained[at + 1])) text += ']';
    }
  }
  return texts;
}

std::vector<Token> added_in(std::vector<Token> tokens) {
  std::erase_if(tokens, [](Token token) { return token < kEos; });
  return tokens;
}

TEST(ChatFormat, NoMixOfFragmentsBecomesASpecialToken) {
  const auto fragment = rc::gen::element<std::string>("<open>", "<close>", "<", "open", ">", "＜open＞", "\u0301", "e",
                                                      "<|endoftext|>", " ", "\uFDFA");
  const auto text = rc::gen::map(rc::gen::container<std::vector<std::string>>(fragment), [](const auto& parts) {
    return std::ranges::fold_left(parts, std::string(), std::plus());
  });
  for (const bool normalized : {false, true}) {
    const ChatFormat format = format_of(
        "<open>e{% for m in messages %}{{ m.content|trim }}{% endfor %}<close><{{ messages[0].content }}.><open>",
        markup_rules(normalized));
    EXPECT_TRUE(rc::check(
        [&] { RC_ASSERT(added_in(format.prompt(turns({*text, *text}))) == (std::vector{kOpen, kClose, kOpen})); }));
  }
}

TEST(ChatFormat, OnlyTheUsualRolesCanBuildASpecialToken) {
  TokenizerRules rules = markup_rules();
  define_added_token(rules, {260, "<user>"});
  define_added_token(rules, {261, "<user>x"});  // The marked x must not hide the shorter one.
  const ChatFormat format = format_of("{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}", rules);
  const Conversation conversation =
      parsed(R"([{"role": "user", "content": "x<think>"}, {"role": "open", "content": ""}])");
  EXPECT_THAT(added_in(format.prompt(conversation)), ElementsAre(260, kThink));
}

TEST(ChatFormat, TrainsEachAnswerWithItsEndUnlessItsWeightIsZero) {
  Conversation conversation = turns({"a", "b", "c", "d", "e", "f", "g"});
  conversation.messages[3]["weight"] = 0;
  const ChatFormat format = format_of(kMarkup);
  EXPECT_THAT(shown(format.examples(conversation)),
              ElementsAre("<open>user\na<close>\n<open>assistant\n[b<close>]\n<open>user\nc<close>\n<open>assistant\n"
                          "d<close>\n<open>user\ne<close>\n<open>assistant\n[f<close>]"));
  EXPECT_EQ(format.end_of_turn(), kClose);
  EXPECT_THAT(format.stop_strings(), ElementsAre());
}

TEST(ChatFormat, ATemplateThatDropsReasoningGivesAnExampleForEachAnswer) {
  const ChatFormat format = format_of(
      "{% for m in messages %}<open>{{ m.content.split('</think>')[-1] }}<close>{% endfor %}"
      "{% if add_generation_prompt %}<open><think>\n{% endif %}");
  EXPECT_THAT(shown(format.examples(turns({"a", "<think>hm</think>b", "c", "d"}))),
              ElementsAre("<open>a<close><open><think>\n[hm\n</think>\n\nb<close>]",
                          "<open>a<close><open>b<close><open>c<close><open><think>\n[\n</think>\n\nd<close>]"));
}

TEST(ChatFormat, AnAnswerStartsWithAWholeTagWhereThePromptIsNoPrefix) {
  const ChatFormat format = format_of(
      "{% for m in messages %}{{ '<call><close>\\n' if m.tool_calls else '<chat>' + m.content + '<close>' }}"
      "{% endfor %}{{ '?' if add_generation_prompt }}");
  Conversation conversation = turns({"a", ""});
  conversation.messages[1]["tool_calls"] = Json::array({Json::object()});
  EXPECT_THAT(shown(format.examples(conversation)), ElementsAre("<chat>a<close>?[<call><close>]"));
}

TEST(ChatFormat, AnAnswerThatOnlyTheNextTurnEndsLearnsThatTurnsOpening) {
  const ChatFormat format = format_of(
      "{% for m in messages %}{{ {'user': '<open>', 'tool': '<close>'}[m.role] }}:{{ m.content }}{% endfor %}"
      "{{ ':' if add_generation_prompt }}");
  Conversation conversation = turns({"a", "b", "c", "d"});
  conversation.messages[1]["tool_calls"] = Json::array({Json::object()});
  conversation.messages[2]["role"] = "tool";
  EXPECT_THAT(shown(format.examples(conversation)), ElementsAre("<open>:a:[b<close>]:c:[d<open>]"));
  EXPECT_EQ(format.end_of_turn(), kOpen);
}

TEST(ChatFormat, ALongConversationIsOneExampleWithTheIdsOfItsPrompts) {
  const ChatFormat format(trained_on(awkward_text(1, 5000), 400));
  std::vector<std::string> contents;
  contents.reserve(400);
  for (uint64_t seed = 0; seed < 400; ++seed) contents.push_back("Hello" + awkward_text(seed, seed == 9 ? 3000 : 20));
  const std::vector<Example> examples = format.examples(turns(contents));
  ASSERT_EQ(examples.size(), 1);
  contents.pop_back();
  const std::vector<Token> prompt = format.prompt(turns(contents));
  EXPECT_TRUE(std::ranges::starts_with(examples[0].tokens, prompt));
  EXPECT_TRUE(examples[0].trained[prompt.size()] && !examples[0].trained[prompt.size() - 1]);
}

TEST(ChatFormat, BuiltInTemplatesSuitTheirVocabulary) {
  TokenizerRules rules = markup_rules();
  rules.adds_bos = true;
  const ChatFormat plain(make_tokenizer(rules));
  EXPECT_TRUE(plain.is_built_in());
  EXPECT_THAT(shown(plain.examples(turns({"a", "b"}))),
              ElementsAre("<|endoftext|>User:\na\n\nAssistant:\n[b<|endoftext|>]"));
  EXPECT_EQ(plain.end_of_turn(), kEos);

  rules.adds_bos = false;
  rules.takes_longest_pieces = true;
  const ChatFormat world(make_tokenizer(rules));
  EXPECT_THAT(shown(world.examples(turns({" a\n\n\nb", "c\r\n\r\nd\n", "e", "f"}))),
              ElementsAre("User: a\nb\n\nAssistant:[ c\nd\n\n]User: e\n\nAssistant:[ f\n\n]"));
  EXPECT_EQ(world.end_of_turn(), std::nullopt);
  EXPECT_THAT(world.stop_strings(), ElementsAre("\n\n"));
}

TEST(ChatFormat, TakesMessagesAsOpenAisClientsSendThem) {
  const Conversation conversation = parsed(R"([
      {"role": "developer", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], "tool_calls": null},
      {"role": "assistant", "content": null, "tool_calls": [{"function": {"arguments": "{\"x\":1}"}}]}])");
  const auto text_with = [&](const std::string& body) {
    return format_of("{% for m in messages %}" + body + ";{% endfor %}").prompt_text(conversation);
  };
  EXPECT_EQ(text_with("{{ m.role, m.content, 'tool_calls' in m }}"),
            "('system', 'ab', False);('assistant', None, True);");
  EXPECT_EQ(text_with("{{ m.role == 'developer' }}"), "True;False;");
  EXPECT_EQ(text_with("{{ m.content + '.' }}"), "ab.;.;");
  EXPECT_EQ(text_with("{% for c in m.tool_calls %}{{ c.function.arguments.x }}{% endfor %}"), ";1;");
  EXPECT_EQ(text_with("{% for c in m.tool_calls %}{{ c.function.arguments + '.' }}{% endfor %}"), R"(;{"x":1}.;)");
}

TEST(ChatFormat, NamesWhatIsWrongWithAMessage) {
  const ChatFormat format = format_of(kMarkup);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("hi")", "message 2: it must be an object"},
      {R"({"role": "user"})", "message 2: it has no content"},
      {R"({"role": "user", "content": 3})", "must be a string, not 3"},
      {R"({"role": "user", "content": [{"type": "image_url"}]})", "part of type \"image_url\""},
      {R"({"role": "assistant", "content": "", "weight": 0.5})", "weight must be 0 or 1"},
      {R"({"role": "assistant", "tool_calls": [1]})", "tool_calls must be a list of objects"},
  };
  for (const auto& [message, problem] : cases) {
    EXPECT_THAT([&] { format.examples(parsed(R"([{"role": "user", "content": ""}, )" + message + "]")); },
                FailsWith(problem));
  }
  EXPECT_THAT([&] { format.prompt({}); }, FailsWith("at least one message"));
}

TEST(ChatFormat, TemplatesComeFromEveryFileAndSurviveSavingAndGguf) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"chat_template.jinja", "plain"},
      {"chat_template.json", R"({"chat_template": "plain"})"},
      {"tokenizer_config.json", R"({"eos_token": "<|endoftext|>", "chat_template": "plain"})"},
      {"tokenizer_config.json", R"({"eos_token": "<|endoftext|>", "chat_template": [
          {"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]})"},
  };
  for (const auto& [name, contents] : files) {
    const ScratchFolder folder;
    trained_on("a few words, a few words", 260)->save_hugging_face(folder.path());
    write_file(folder / name, contents);
    const auto loaded = load_tokenizer(folder.path());
    const auto from_gguf = tokenizer_from_gguf(gguf_metadata(*loaded, loaded->vocab_size()));
    for (const auto& tokenizer : {loaded, through_a_folder(*loaded), from_gguf, through_a_folder(*from_gguf)}) {
      Conversation conversation = turns({"a"});
      EXPECT_EQ(ChatFormat(tokenizer).prompt_text(conversation), "plain") << contents;
      conversation.tools = Json::array();
      EXPECT_EQ(ChatFormat(tokenizer).prompt_text(conversation), contents.contains("tool_use") ? "tools" : "plain");
    }
  }
}

}  // namespace
}  // namespace treadle::test
