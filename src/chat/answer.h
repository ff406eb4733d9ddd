// What a model should write for one of a conversation's answers.
#pragma once

#include "chat/transcript.h"
#include "chat/turn_end.h"

namespace treadle {

// The message at `index` as the template renders it when it is the last, from where `prompt` stops through its end.
// `prompt` is transcript.prompt(index).
MarkedText answer_text(const Transcript& transcript, size_t index, const MarkedText& prompt, const TurnEnd& end);

}  // namespace treadle
