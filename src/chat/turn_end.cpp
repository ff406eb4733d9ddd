#include "chat/turn_end.h"

#include <algorithm>

#include "chat/messages.h"
#include "chat/transcript.h"
#include "jinja/strings.h"
#include "text/tokenizer_rules.h"

namespace treadle {
namespace {

constexpr std::string_view kNextProbe = "\uE002\uE003";

struct SpelledToken {
  Token id;
  size_t start;
  size_t end;
};

std::optional<SpelledToken> first_special(const Tokenizer& tokenizer, std::string_view text) {
  std::optional<SpelledToken> first;
  for (const AddedToken& token : tokenizer.rules().added_tokens) {
    const size_t start = tokenizer.is_special(token.id) ? text.find(token.content) : std::string::npos;
    if (start == std::string::npos) continue;
    const size_t end = start + token.content.size();
    if (!first || start < first->start || (start == first->start && end > first->end)) first = {token.id, start, end};
  }
  return first;
}

std::string_view without_end_spaces(std::string_view text) { return jinja::stripped(text, jinja::Side::kRight); }

// What the template puts after an answer: up to the content of a message with `next_role`, or if that is null, up to
// the end. None if it refuses.
std::optional<std::string> text_after_answer(const Transcript& question, const char* next_role) {
  jinja::Items more{plain_message("assistant", kProbe)};
  if (next_role != nullptr) more.push_back(plain_message(next_role, kNextProbe));
  try {
    const std::string text(question.history(1, more).bytes());
    const size_t answer = text.rfind(kProbe);
    if (answer == std::string::npos) return std::nullopt;
    const std::string rest = text.substr(answer + kProbe.size());
    return rest.substr(0, rest.find(kNextProbe));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// `last` follows the last answer, and `between` an earlier one.
TurnEnd end_in_own_text(const Tokenizer& tokenizer, std::string_view last, std::string_view between) {
  std::optional<SpelledToken> special = first_special(tokenizer, last);
  if (!special) {
    const std::string_view stop = without_end_spaces(last);
    return {.stop = std::string(stop), .trailer = std::string(last.substr(stop.size()))};
  }
  // Of several that close every answer, EOS is the one that ends generation.
  const std::string_view always = last.substr(0, std::ranges::mismatch(last, between).in1 - last.begin());
  const std::string_view eos = tokenizer.piece(tokenizer.eos().value_or(kNoToken));
  if (const size_t start = always.find(eos); !eos.empty() && start != std::string::npos) {
    special = {*tokenizer.eos(), start, start + eos.size()};
  }
  TurnEnd end{.token = special->id, .trailer = std::string(last.substr(special->end))};
  const std::string_view lead = without_end_spaces(last.substr(0, special->start));
  if (!lead.empty() && !first_special(tokenizer, lead)) end.stop = lead;
  return end;
}

// As much of the next turn's opening as shows that the answer is over.
std::string_view telling_part(const Tokenizer& tokenizer, std::string_view opening) {
  const std::optional<SpelledToken> special = first_special(tokenizer, opening);
  return special ? opening.substr(0, special->end) : without_end_spaces(opening);
}

}  // namespace

TurnEnd find_turn_end(const jinja::Template& compiled, const Tokenizer& tokenizer) {
  // Some templates need a list of tools, if only an empty one.
  for (const Json& tools : {Json(), Json::array()}) {
    const Json messages = Json::array({{{"role", "user"}, {"content", "Hello"}}});
    const Transcript question(compiled, false, tokenizer, {messages, tools});
    const std::optional<std::string> last = text_after_answer(question, nullptr);
    if (!last) continue;
    const std::string between = text_after_answer(question, "user").value_or(*last);
    if (!without_end_spaces(*last).empty()) return end_in_own_text(tokenizer, *last, between);
    // RWKV World's models end a turn with a blank line. Others may write one within an answer.
    if (tokenizer.rules().takes_longest_pieces && *last == "\n\n") return {.stop = last};

    const std::string before_tool = text_after_answer(question, "tool").value_or(between);
    TurnEnd end{.trailer = *last,
                .before_user = std::string(telling_part(tokenizer, between)),
                .before_tool = std::string(telling_part(tokenizer, before_tool))};
    if (const std::optional<SpelledToken> special = first_special(tokenizer, between)) {
      end.token = special->id;
    } else if (!end.before_user.empty()) {
      end.stop = end.before_user;
    }
    return end;
  }
  return {};
}

}  // namespace treadle
