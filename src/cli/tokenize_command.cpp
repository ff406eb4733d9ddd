#include <algorithm>

#include "cli/chat_flags.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "core/error.h"
#include "data/marked_example.h"
#include "generate/generation.h"

namespace treadle {
namespace {

class TokenizeCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    text_.declare(flags);
    flags.toggle("--no-bos", no_bos_, "Leave out the BOS that the tokenizer would add");
    flags.toggle("--chat", chat_, "The text is a conversation in JSON; show its prompt and its training examples");
    chat_template_.declare(flags);
  }

  void run(Invocation& invocation) override {
    require(model_.path || model_.tokenizer, "give a model with -m, or a tokenizer with --tokenizer");
    require(text_.prompt || text_.file, "give the text with -p or -f");
    require(chat_ || !chat_template_.is_given(), "--chat-template and --chat-template-kwargs need --chat");
    require(!chat_ || !no_bos_, "with --chat the template decides on BOS; leave out --no-bos");
    const std::string text = text_.read();
    const auto tokenizer = load();
    if (chat_) return show_conversation(text, tokenizer).print(invocation.json);
    const bool with_bos = tokenizer->adds_bos() && !no_bos_;
    Results()
        .add("ids", with_bos ? encode_prompt(*tokenizer, text) : tokenizer->encode(text, Specials::kParse))
        .print(invocation.json);
  }

 private:
  std::shared_ptr<const Tokenizer> load() const {
    if (!model_.tokenizer) return load_model_tokenizer(*model_.path);
    return model_.tokenizer == "bytes" ? byte_tokenizer() : load_tokenizer_file(*model_.tokenizer);
  }

  Results show_conversation(std::string_view text, const std::shared_ptr<const Tokenizer>& tokenizer) const {
    const Json json = parse_json(text, text_.file ? text_.file->string() : "the conversation");
    require(json.is_array() || json.contains("messages"),
            R"(a conversation is a list of messages, or an object with "messages" and perhaps "tools")");
    const Conversation conversation{.messages = json.is_array() ? json : json["messages"],
                                    .tools = json.contains("tools") ? json["tools"] : Json(),
                                    .variables = chat_template_.variables()};
    const ChatFormat format = chat_template_.format(tokenizer);
    Results results;
    results.add("text", format.prompt_text(conversation)).add("ids", format.prompt(conversation));
    std::vector<Results> examples;
    for (const Example& example : format.examples(conversation)) {
      examples.emplace_back()
          .add("ids", example.tokens, marked_text(example, *tokenizer, false))
          .add("trained", std::vector<int32_t>(example.trained.begin(), example.trained.end()),
               fmt::format("({} of {} tokens trained)", std::ranges::count(example.trained, true),
                           example.tokens.size()));
    }
    return results.add("examples", std::move(examples));
  }

  ModelFlags model_;
  PromptFlags text_;
  ChatTemplateFlags chat_template_;
  bool chat_ = false;
  bool no_bos_ = false;
};

}  // namespace

std::unique_ptr<Command> make_tokenize_command() { return std::make_unique<TokenizeCommand>(); }

}  // namespace treadle
