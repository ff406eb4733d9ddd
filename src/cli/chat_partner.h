// One model's side of a chat: its own history, and the session that remembers it.
#pragma once

#include "chat/chat_format.h"
#include "generate/responder.h"
#include "models/model.h"

namespace treadle {

struct ChatAnswer {
  Generation generation;  // Its text has no spaces in front.
  int64_t prompt_tokens = 0;
  int64_t reused_tokens = 0;
};

class ChatPartner {
 public:
  // `opening` holds what comes before the first question. The backend and the model must outlive it.
  ChatPartner(Backend& backend, const Model& model, ChatFormat format, Conversation opening, int64_t context,
              GenerationOptions options);
  ChatPartner(const ChatPartner&) = delete;
  ChatPartner& operator=(const ChatPartner&) = delete;

  // The tokens that ask() would answer. Throws if the template refuses, or they do not fit.
  std::vector<Token> prompt_for(const std::string& question) const;
  // Adds the question and the answer to the history, unless it is interrupted before any text.
  ChatAnswer ask(const std::string& question, const std::function<void(std::string_view)>& on_text);

  // Questions and answers in turn, without the opening.
  std::vector<std::string> history;

 private:
  Conversation conversation_with(std::initializer_list<std::string> more) const;
  int64_t lasting_tokens(const std::string& question, std::span<const Token> prompt) const;

  const Model& model_;
  ChatFormat format_;
  Conversation opening_;
  GenerationOptions options_;
  Session session_;
  Responder responder_;
};

}  // namespace treadle
