// What a record is, by the names of its fields: text, a chat, Alpaca's instruction, or a prompt with its completion.
#pragma once

#include <optional>

#include "chat/conversation.h"
#include "data/records.h"

namespace treadle {

// Follows "give" in an error.
inline constexpr std::string_view kExampleFields =
    "messages, conversations, instruction and output, or prompt and completion";

// Whether a record has an example's fields, and no text that goes before them.
bool is_example(const Record& record, const SourceOptions& options);

struct Lesson {
  Conversation conversation;
  bool is_pair = false;  // A prompt and a completion as strings, perhaps after a system message. It needs no template.

  bool has_prompt() const;
  bool has_answer() const;
};

// Errors name the cause, and leave the place to the caller.
Lesson read_lesson(const Json& record);

}  // namespace treadle
