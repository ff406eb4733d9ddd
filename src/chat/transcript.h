// One conversation under one template, which can be rendered up to any message.
#pragma once

#include <ctime>

#include "chat/conversation.h"
#include "jinja/template.h"
#include "text/tokenizer.h"

namespace treadle {

// What stands for a message's content, to find where a template puts it. No filter for text changes it.
inline constexpr std::string_view kProbe = "\uE000\uE001";

class Transcript {
 public:
  // `compiled` must outlive it. `knows_developer` is whether that has a role of that name.
  Transcript(const jinja::Template& compiled, bool knows_developer, const Tokenizer& tokenizer,
             const Conversation& conversation);

  size_t size() const { return spellings_.front().size(); }
  const jinja::Value& message(size_t index) const { return spellings_.front()[index]; }

  // The first `count` messages, and the opening of an answer.
  MarkedText prompt(size_t count) const { return render(count, {}, true); }
  // The first `count` messages, and then `more`.
  MarkedText history(size_t count, const jinja::Items& more = {}) const { return render(count, more, false); }

 private:
  MarkedText render(size_t count, const jinja::Items& more, bool opens_answer) const;

  const jinja::Template& compiled_;
  std::vector<jinja::Items> spellings_;
  jinja::Entries variables_;
  std::time_t now_ = std::time(nullptr);  // The same for every rendering, so that they agree at midnight.
};

}  // namespace treadle
