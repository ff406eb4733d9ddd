#include "chat/transcript.h"

#include <algorithm>
#include <exception>

#include "chat/messages.h"
#include "text/tokenizer_rules.h"

namespace treadle {

Transcript::Transcript(const jinja::Template& compiled, bool knows_developer, const Tokenizer& tokenizer,
                       const Conversation& conversation)
    : compiled_(compiled), spellings_(spell_messages(conversation.messages, knows_developer)) {
  const Json& tools = conversation.tools;
  require(tools.is_null() || (tools.is_array() && std::ranges::all_of(tools, &Json::is_object)),
          "a conversation's tools must be a list of objects");
  require(conversation.variables.is_null() || conversation.variables.is_object(),
          "the variables for a chat template must be an object");
  variables_ = {{"documents", jinja::Value::none()}};
  if (conversation.variables.is_object()) {
    const jinja::Value given = jinja::Value::from_json(conversation.variables, true);
    for (const auto& [name, value] : given.entries()) jinja::set_entry(variables_, name, value);
  }
  jinja::set_entry(variables_, "tools", jinja::Value::from_json(tools, true));
  const std::vector<AddedToken>& added = tokenizer.rules().added_tokens;
  for (const auto& [name, token] : {std::pair{"bos_token", tokenizer.bos()}, std::pair{"eos_token", tokenizer.eos()}}) {
    if (!token) continue;
    const auto found = std::ranges::find(added, *token, &AddedToken::id);
    jinja::set_entry(variables_, name, MarkedText(found == added.end() ? tokenizer.piece(*token) : found->content));
  }
}

MarkedText Transcript::render(size_t count, const jinja::Items& more, bool opens_answer) const {
  jinja::Entries variables = variables_;
  jinja::set_entry(variables, "add_generation_prompt", opens_answer);
  std::exception_ptr first_error;
  for (const jinja::Items& spelling : spellings_) {
    jinja::Items messages(spelling.begin(), spelling.begin() + static_cast<ptrdiff_t>(count));
    messages.append_range(more);
    jinja::set_entry(variables, "messages", std::move(messages));
    try {
      return compiled_.render(variables, now_);
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  std::rethrow_exception(first_error);
}

}  // namespace treadle
