#include "data/record_kinds.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/error.h"
#include "data/document_cutter.h"
#include "data/message_dialects.h"

namespace treadle {
namespace {

// The names of one field. The first that a record has counts.
using Aliases = std::span<const std::string_view>;
constexpr auto kChatNames = std::to_array<std::string_view>({"messages", "conversations", "conversation"});
constexpr auto kPromptNames =
    std::to_array<std::string_view>({"instruction", "prompt", "question", "query", "user", "input", "context"});
constexpr auto kInputNames = std::to_array<std::string_view>({"input", "context"});
constexpr auto kAnswerNames =
    std::to_array<std::string_view>({"output", "completion", "response", "answer", "assistant"});
constexpr auto kSystemNames = std::to_array<std::string_view>({"system", "system_prompt"});
constexpr auto kToolNames = std::to_array<std::string_view>({"tools", "functions"});
constexpr auto kHistoryNames = std::to_array<std::string_view>({"history"});

bool names_any(std::span<const std::string> fields, Aliases aliases) {
  return std::ranges::find_first_of(fields, aliases, same_name) != fields.end();
}

bool names_an_example(std::span<const std::string> fields) {
  return names_any(fields, kChatNames) || (names_any(fields, kPromptNames) && names_any(fields, kAnswerNames));
}

struct RecordField {
  std::string_view name;
  Json value;  // Null if the record has none.

  std::string text() const {
    require(!value.is_structured(), R"("{}" must be a string, and is a JSON {}{})", name, value.type_name(),
            value.is_object() ? R"(; from pandas, save with orient="records")" : "");
    return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : json_text(value);
  }
  Json list() const { return list_in(value, name); }
  bool holds_messages() const {
    if (!value.is_string()) return value.is_array();
    const auto& cell = value.get_ref<const std::string&>();
    return cell.starts_with("[{'role'") ||
           (cell.starts_with('[') && cell.contains(R"("role")") && cell.contains(R"("content")") && Json::accept(cell));
  }
};

RecordField field_named(const Json& record, Aliases aliases) {
  for (const std::string_view name : aliases) {
    for (const auto& [key, value] : record.items()) {
      if (!value.is_null() && same_name(key, name)) return {name, value};
    }
  }
  return {aliases.front(), {}};
}

Json said_by(const char* role, std::string content) { return {{"role", role}, {"content", std::move(content)}}; }

// Only the completion's answers are targets.
Json join_lists(const RecordField& prompt, const RecordField& answer) {
  Json messages = prompt.holds_messages() ? prompt.list() : Json::array({said_by("user", prompt.text())});
  for (Json& message : messages) {
    if (message.is_object()) message["weight"] = 0;
  }
  const Json rest = answer.holds_messages() ? answer.list() : Json::array({said_by("assistant", answer.text())});
  messages.insert(messages.end(), rest.begin(), rest.end());
  return messages;
}

// Alpaca's `history` is the earlier turns, and `input` what the instruction is about.
Json join_strings(const Json& record, const RecordField& prompt, const RecordField& answer) {
  Json messages = Json::array();
  for (const Json& turn : field_named(record, kHistoryNames).list()) {
    require(turn.is_array() && turn.size() == 2 && turn[0].is_string() && turn[1].is_string(),
            R"("history" must be a list of pairs of strings, each a question and its answer)");
    messages.push_back(said_by("user", turn[0]));
    messages.push_back(said_by("assistant", turn[1]));
  }
  std::string question = prompt.text();
  const RecordField input = field_named(record, kInputNames);
  if (input.name != prompt.name && !is_blank(input.text())) question += (question.empty() ? "" : "\n\n") + input.text();
  messages.push_back(said_by("user", std::move(question)));
  messages.push_back(said_by("assistant", answer.text()));
  return messages;
}

void require_example_fields(const Json& record) {
  require(record.is_object(), "the record is a JSON {}; give objects with {}", record.type_name(), kExampleFields);
  std::vector<std::string> fields;
  for (const auto& [key, value] : record.items()) fields.push_back(key);
  if (names_an_example(fields)) return;
  fail("the record has the fields ({:.200}); give {}", fmt::to_string(fmt::join(fields, ", ")), kExampleFields);
}

}  // namespace

bool is_example(const Record& record, const SourceOptions& options) {
  if (options.text_field != SourceOptions().text_field) return false;
  return names_an_example(record.fields) && (options.prefer_examples || !record.text || is_blank(*record.text));
}

bool Lesson::has_prompt() const {
  return std::ranges::any_of(conversation.messages, [](const Json& message) {
    const Json& content = message["content"];
    return message["role"] != "assistant" && !(content.is_string() && is_blank(content.get_ref<const std::string&>()));
  });
}

bool Lesson::has_answer() const {
  return std::ranges::any_of(conversation.messages, [](const Json& message) {
    return message["role"] == "assistant" && !message.contains("weight");
  });
}

Lesson read_lesson(const Json& record) {
  require_example_fields(record);
  Lesson lesson;
  Json messages = field_named(record, kChatNames).list();
  if (messages.empty()) {
    const RecordField prompt = field_named(record, kPromptNames);
    const RecordField answer = field_named(record, kAnswerNames);
    const bool listed = prompt.holds_messages() || answer.value.is_array();
    messages = listed ? join_lists(prompt, answer) : join_strings(record, prompt, answer);
    lesson.is_pair = !listed && messages.size() == 2 && prompt.name != kPromptNames.front();
  }
  Json tools = field_named(record, kToolNames).list();
  const bool padded = is_padded_with_nulls(messages);
  messages = standard_messages(messages);
  if (padded) {
    for (Json& message : messages) {
      if (message.contains("tool_calls")) remove_null_keys(message["tool_calls"]);
      remove_null_keys(message["content"]);
    }
    remove_null_keys(tools);
  }
  const std::string system = field_named(record, kSystemNames).text();
  if (!is_blank(system) && messages.front()["role"] != "system")
    messages.insert(messages.begin(), said_by("system", system));

  Json variables = record.value("chat_template_kwargs", Json());
  require(variables.is_null() || variables.is_object(), R"("chat_template_kwargs" must be an object)");
  lesson.is_pair &= tools.empty();
  lesson.conversation = {std::move(messages), standard_tools(tools), std::move(variables)};
  return lesson;
}

}  // namespace treadle
