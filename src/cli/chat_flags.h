// --chat-template and --chat-template-kwargs.
#pragma once

#include "chat/chat_format.h"
#include "cli/flags.h"

namespace treadle {

class ChatTemplateFlags {
 public:
  void declare(Flags& flags);

  bool is_given() const { return file_ || variables_; }
  ChatFormat format(std::shared_ptr<const Tokenizer> tokenizer) const;
  // For Conversation::variables.
  Json variables() const;

 private:
  std::optional<Path> file_;
  std::optional<std::string> variables_;
};

}  // namespace treadle
