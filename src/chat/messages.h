// A conversation's messages, checked and in the form that templates expect.
#pragma once

#include "chat/conversation.h"
#include "jinja/value.h"

namespace treadle {

// Templates disagree on whether a tool call's arguments are an object or a string, and on whether content may be null.
// So this gives up to three spellings of the messages, to be tried in turn. All their text is marked, except for the
// usual roles, from which some templates build special tokens.
std::vector<jinja::Items> spell_messages(const Json& messages, bool knows_developer);

// Whether a message that spell_messages() accepts is an answer to train on.
bool is_trained_answer(const Json& message);

// A message that holds only `content`, which is marked.
jinja::Value plain_message(const char* role, std::string_view content);

}  // namespace treadle
