#include "chat/answer.h"

#include <algorithm>

#include "chat/messages.h"
#include "jinja/strings.h"
#include "text/utf8.h"

namespace treadle {
namespace {

constexpr std::string_view kThinkOpen = "<think>";
constexpr std::string_view kThinkClose = "</think>";

// The place in `whole` where it parts from the same conversation with another answer.
size_t start_of_answer(const Transcript& transcript, size_t index, std::string_view whole) {
  const MarkedText other = transcript.history(index, {plain_message("assistant", kProbe)});
  const size_t probe = other.bytes().rfind(kProbe);
  require(probe != std::string::npos, "the chat template leaves out message {}, so it cannot be trained on", index + 1);
  size_t start = std::ranges::mismatch(whole, other.bytes().substr(0, probe)).in1 - whole.begin();
  if (start == probe || start == whole.size()) return start;
  // They may part within a tag, or a character.
  const size_t bracket = whole.substr(0, start).find_last_of("<>[] \n");
  if (bracket != std::string::npos && (whole[bracket] == '<' || whole[bracket] == '[')) return bracket;
  while (start > 0 && continues_character(whole[start])) --start;
  return start;
}

MarkedText reasoning_of(const jinja::Value& message) {
  if (const jinja::Value* given = message.find("reasoning_content"); given != nullptr && given->is_string()) {
    return given->text();
  }
  const jinja::Value* content = message.find("content");
  if (content == nullptr || !content->is_string() || !content->bytes().contains(kThinkClose)) return {};
  const MarkedText before = content->text().substr(0, content->bytes().find(kThinkClose));
  const size_t open = before.bytes().find(kThinkOpen);
  return before.substr(open == std::string::npos ? 0 : open + kThinkOpen.size());
}

// DeepSeek R1's prompt opens the reasoning, and its history drops that. A model has to learn to close it.
MarkedText after_open_reasoning(const jinja::Value& message, const MarkedText& answer, bool breaks_lines) {
  const size_t close = answer.bytes().find(kThinkClose);
  MarkedText text = jinja::strip(reasoning_of(message), jinja::Side::kBoth, jinja::Value::none());
  const MarkedText rest = answer.substr(close == std::string::npos ? 0 : close + kThinkClose.size());
  return text.append(breaks_lines ? "\n</think>\n\n" : kThinkClose)
      .append(jinja::strip(rest, jinja::Side::kLeft, "\n"));
}

}  // namespace

MarkedText answer_text(const Transcript& transcript, size_t index, const MarkedText& prompt, const TurnEnd& end) {
  const MarkedText whole = transcript.history(index + 1);
  const jinja::Value& message = transcript.message(index);
  const bool follows_prompt = whole.bytes().starts_with(prompt.bytes());
  MarkedText answer = whole.substr(follows_prompt ? prompt.size() : start_of_answer(transcript, index, whole.bytes()));
  const MarkedText last_words = prompt.substr(prompt.size() - std::min(prompt.size(), kThinkOpen.size() + 1));
  if (!follows_prompt && !last_words.has_marks() && last_words.bytes().contains(kThinkOpen)) {
    answer = after_open_reasoning(message, answer, last_words.bytes().ends_with('\n'));
  }
  if (answer.ends_with(MarkedText(end.trailer))) answer = answer.substr(0, answer.size() - end.trailer.size());
  if (end.token && end.before_user.empty()) answer = jinja::strip(answer, jinja::Side::kRight, "\n");
  return answer.append(message.find("tool_calls") != nullptr ? end.before_tool : end.before_user);
}

}  // namespace treadle
