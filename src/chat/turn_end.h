// How a template ends an answer, found by rendering a short conversation.
#pragma once

#include <optional>
#include <string>

#include "jinja/template.h"
#include "text/tokenizer.h"

namespace treadle {

struct TurnEnd {
  std::optional<Token> token;
  std::optional<std::string> stop;  // Where plain text ends it.
  std::string trailer;              // What follows the end, which the model never writes.
  // Where an answer ends only with the opening of the next turn, as in GLM: that of a user's, and of a tool's.
  std::string before_user;
  std::string before_tool;
};

// Empty for a template that refuses the conversation.
TurnEnd find_turn_end(const jinja::Template& compiled, const Tokenizer& tokenizer);

}  // namespace treadle
