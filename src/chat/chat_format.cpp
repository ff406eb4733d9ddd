#include "chat/chat_format.h"

#include <algorithm>

#include "chat/answer.h"
#include "chat/built_in_template.h"
#include "chat/messages.h"
#include "chat/prefix_encoder.h"
#include "text/tokenizer_rules.h"

namespace treadle {
namespace {

// A template, and what has been found out about it.
struct Dialect {
  Dialect(const Tokenizer& tokenizer, std::string text, std::string name)
      : source(std::move(text)),
        compiled(source, std::move(name)),
        knows_developer(source.contains("'developer'") || source.contains("\"developer\"")),
        end(find_turn_end(compiled, tokenizer)) {}

  std::string source;
  jinja::Template compiled;
  bool knows_developer;
  TurnEnd end;
};

}  // namespace

struct ChatFormat::Parts {
  const Dialect& dialect_for(const Conversation& conversation) const {
    return with_tools && !conversation.tools.is_null() ? *with_tools : plain;
  }

  Transcript transcribe(const Conversation& conversation) const {
    const Dialect& dialect = dialect_for(conversation);
    return {dialect.compiled, dialect.knows_developer, *tokenizer, conversation};
  }

  std::shared_ptr<const Tokenizer> tokenizer;
  bool is_built_in;
  Dialect plain;
  std::optional<Dialect> with_tools;
};

ChatFormat::ChatFormat(std::shared_ptr<const Tokenizer> tokenizer, std::optional<std::string> source) {
  const TokenizerRules& rules = tokenizer->rules();
  std::optional<Dialect> with_tools;
  if (!source && rules.tool_template)
    with_tools.emplace(*tokenizer, *rules.tool_template, "the chat template for tools");
  if (!source && rules.chat_template != "") source = rules.chat_template;
  const bool is_built_in = !source;
  Dialect plain(*tokenizer, source ? std::move(*source) : built_in_template(*tokenizer), "the chat template");
  parts_ = std::make_shared<const Parts>(std::move(tokenizer), is_built_in, std::move(plain), std::move(with_tools));
}

const std::string& ChatFormat::source() const { return parts_->plain.source; }
bool ChatFormat::is_built_in() const { return parts_->is_built_in; }
std::optional<Token> ChatFormat::end_of_turn() const { return parts_->plain.end.token; }

std::vector<std::string> ChatFormat::stop_strings() const {
  const std::optional<std::string>& stop = parts_->plain.end.stop;
  return stop ? std::vector{*stop} : std::vector<std::string>();
}

std::vector<Token> ChatFormat::prompt(const Conversation& conversation) const {
  const Transcript transcript = parts_->transcribe(conversation);
  return parts_->tokenizer->encode_marked(transcript.prompt(transcript.size()), TextPart::kStart);
}

std::string ChatFormat::prompt_text(const Conversation& conversation) const {
  const Transcript transcript = parts_->transcribe(conversation);
  return std::string(transcript.prompt(transcript.size()).bytes());
}

std::vector<Example> ChatFormat::examples(const Conversation& conversation) const {
  const Tokenizer& tokenizer = *parts_->tokenizer;
  const Transcript transcript = parts_->transcribe(conversation);
  PrefixEncoder encoder(tokenizer);
  std::vector<Example> examples;
  // A greeting that opens the conversation has no prompt to follow.
  for (size_t index = 1; index < transcript.size(); ++index) {
    if (!is_trained_answer(conversation.messages[index])) continue;
    MarkedText text = transcript.prompt(index);
    const MarkedText answer = answer_text(transcript, index, text, parts_->dialect_for(conversation).end);
    const std::vector<Token> prompt = encoder.encode(text);
    std::vector<Token> tokens = encoder.encode(text.append(answer));
    if (!std::ranges::starts_with(tokens, prompt)) {  // A model cannot merge its first token with the prompt's last.
      tokens = prompt;
      tokens.append_range(tokenizer.encode_marked(answer, TextPart::kContinuation));
    }
    if (tokens.size() == prompt.size()) continue;
    if (examples.empty() || !std::ranges::starts_with(prompt, examples.back().tokens)) examples.emplace_back();
    Example& example = examples.back();
    example.tokens = std::move(tokens);
    example.trained.resize(prompt.size(), false);
    example.trained.resize(example.tokens.size(), true);
  }
  return examples;
}

}  // namespace treadle
