#include "cli/chat_partner.h"

#include <algorithm>
#include <array>

#include "cli/generation_flags.h"

namespace treadle {

ChatPartner::ChatPartner(Backend& backend, const Model& model, ChatFormat format, Conversation opening, int64_t context,
                         GenerationOptions options)
    : model_(model),
      format_(std::move(format)),
      opening_(std::move(opening)),
      options_(std::move(options)),
      session_(backend, *model.architecture, bind_weights(model.weights), {context}),
      responder_(session_, model.require_tokenizer()) {
  options_.end_tokens = model.end_tokens;
  if (const std::optional<Token> end = format_.end_of_turn()) add_end_token(options_.end_tokens, *end);
  options_.stops.append_range(format_.stop_strings());
}

Conversation ChatPartner::conversation_with(std::initializer_list<std::string> more) const {
  Conversation conversation = opening_;
  std::vector<std::string> turns = history;
  turns.append_range(more);
  for (size_t index = 0; index < turns.size(); ++index) {
    conversation.messages.push_back({{"role", index % 2 == 0 ? "user" : "assistant"}, {"content", turns[index]}});
  }
  return conversation;
}

std::vector<Token> ChatPartner::prompt_for(const std::string& question) const {
  std::vector<Token> prompt = format_.prompt(conversation_with({question}));
  const int64_t context = session_.options().context_length;
  require(std::ssize(prompt) <= context, "the context is full: the conversation has {} tokens, and it holds {}; {}{}",
          prompt.size(), context, history.empty() ? "" : "make room with /undo or /reset, or ",
          mend_for_context(*model_.architecture, context));
  return prompt;
}

// Templates may rewrite a turn once another follows it.
int64_t ChatPartner::lasting_tokens(const std::string& question, std::span<const Token> prompt) const {
  if (!session_.is_recurrent()) return std::ssize(prompt);
  try {
    const std::vector<Token> next = format_.prompt(conversation_with({question, "Yes.", "Why?"}));
    return std::ranges::mismatch(prompt, next).in1 - prompt.begin();
  } catch (const Error&) {
    return std::ssize(prompt);  // It takes only one question, which is no reason to refuse this one.
  }
}

ChatAnswer ChatPartner::ask(const std::string& question, const std::function<void(std::string_view)>& on_text) {
  const std::vector<Token> prompt = prompt_for(question);
  std::string text;
  // A template that ends with "Assistant:" leaves the space after that to the model.
  const auto add_text = [&](std::string_view piece) {
    if (text.empty()) piece.remove_prefix(std::min(piece.find_first_not_of(' '), piece.size()));
    text += piece;
    if (on_text && !piece.empty()) on_text(piece);
  };
  Response response = responder_.respond(prompt, lasting_tokens(question, prompt), options_, add_text);
  if (!text.empty() || response.generation.ending != Ending::kInterrupted)
    history.append_range(std::array{question, text});
  response.generation.text = std::move(text);
  return {std::move(response.generation), std::ssize(prompt), response.reused};
}

}  // namespace treadle
