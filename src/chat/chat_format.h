// Conversations to tokens, the same for training and for answering.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "core/example.h"
#include "text/tokenizer.h"

namespace treadle {

// Immutable, and safe to use from several threads. Text from a conversation never becomes a special token. A malformed
// conversation, or one that the template refuses, is an Error.
class ChatFormat {
 public:
  // `source` is a template in Jinja. The default is the tokenizer's own, or else a built-in one.
  explicit ChatFormat(std::shared_ptr<const Tokenizer> tokenizer, std::optional<std::string> source = {});

  const std::string& source() const;
  bool is_built_in() const;

  // Up to where the assistant's next answer starts.
  std::vector<Token> prompt(const Conversation& conversation) const;
  // The text that prompt() encodes.
  std::string prompt_text(const Conversation& conversation) const;
  // Each of the assistant's answers, with its end, is a target in one example, after prompt() of the messages before
  // it. That takes several where the template rewrites earlier turns. An answer with "weight": 0 is no target.
  std::vector<Example> examples(const Conversation& conversation) const;

  // The special token that ends an answer.
  std::optional<Token> end_of_turn() const;
  // For templates that end an answer with plain text.
  std::vector<std::string> stop_strings() const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace treadle
