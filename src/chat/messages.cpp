#include "chat/messages.h"

#include <algorithm>
#include <array>

namespace treadle {
namespace {

constexpr auto kUsualRoles =
    std::to_array<std::string_view>({"system", "developer", "user", "assistant", "tool", "function", "ipython"});

// Joins a list of parts. Any other list is left to the template, since a tool's result may be one.
void join_parts(Json& content, bool is_tool_result) {
  std::string text;
  for (const Json& part : content) {
    const Json& piece = part.is_object() && part.contains("text") ? part["text"] : part;
    if (is_tool_result && !(part.is_object() && part.contains("type") && piece.is_string())) return;
    require(piece.is_string(), "only text is supported, and its content has a part of type {}",
            part.is_object() ? json_text(part.value("type", Json())) : part.type_name());
    text += piece.get_ref<const std::string&>();
  }
  content = text;
}

Json tidied(const Json& given, bool knows_developer) {
  require(given.is_object() && given.contains("role") && given["role"].is_string(),
          R"(it must be an object with a "role", such as {{"role": "user", "content": "Hello"}})");
  Json message = Json::object();
  for (const auto& [key, value] : given.items()) {
    // Clients and tables fill absent fields with null, and templates test only whether a field is there.
    const bool is_absent = value.is_null() ? key != "content" : key == "tool_calls" && value.empty();
    if (!is_absent && key != "weight") message[key] = value;
  }
  if (!knows_developer && message["role"] == "developer") message["role"] = "system";
  const Json weight = given.value("weight", Json());
  require(weight.is_null() || weight == 0 || weight == 1, "its weight must be 0 or 1, not {}", json_text(weight));
  const Json calls = message.value("tool_calls", Json::array());
  require(calls.is_array() && std::ranges::all_of(calls, &Json::is_object), "its tool_calls must be a list of objects");

  const bool is_tool_result =
      message["role"] == "tool" || message["role"] == "function" || message["role"] == "ipython";
  if (message.contains("content") && message["content"].is_array()) join_parts(message["content"], is_tool_result);
  const Json content = message.value("content", Json());
  require(!content.is_null() || is_tool_result || message["role"] == "assistant", "it has no content");
  require(content.is_null() || content.is_string() || is_tool_result, "its content must be a string, not {:.40}",
          json_text(content));
  return message;
}

// Returns whether anything changed.
bool parse_arguments(Json& message) {
  if (!message.contains("tool_calls")) return false;
  bool changed = false;
  for (Json& call : message["tool_calls"]) {
    Json& function = call.contains("function") ? call["function"] : call;
    if (!function.contains("arguments") || !function["arguments"].is_string()) continue;
    const std::string text = function["arguments"];
    try {
      Json arguments = text.empty() ? Json::object() : parse_json(text, "arguments");
      if (!arguments.is_object()) continue;
      function["arguments"] = std::move(arguments);
      changed = true;
    } catch (const Error&) {
      continue;  // A model may have written them, and then they stay as it did.
    }
  }
  return changed;
}

jinja::Value to_message_value(const Json& message) {
  jinja::Entries entries = jinja::Value::from_json(message, true).entries();
  const auto& role = message["role"].get_ref<const std::string&>();
  if (std::ranges::contains(kUsualRoles, role)) jinja::set_entry(entries, "role", MarkedText(role));
  return entries;
}

}  // namespace

std::vector<jinja::Items> spell_messages(const Json& messages, bool knows_developer) {
  require(messages.is_array() && !messages.empty(), "a conversation needs a list of at least one message");
  jinja::Items parsed;
  jinja::Items filled;
  jinja::Items unparsed;
  bool any_parsed = false;
  bool any_filled = false;
  for (const Json& given : messages) {
    try {
      Json message = tidied(given, knows_developer);
      unparsed.push_back(to_message_value(message));
      const bool parses = parse_arguments(message);
      parsed.push_back(parses ? to_message_value(message) : unparsed.back());
      const bool fills = message["content"].is_null();
      if (fills) message["content"] = "";
      filled.push_back(fills ? to_message_value(message) : parsed.back());
      any_parsed |= parses;
      any_filled |= fills;
    } catch (const Error& error) {
      fail("message {}: {}", filled.size() + 1, error.what());
    }
  }
  std::vector<jinja::Items> spellings{std::move(parsed)};
  if (any_filled) spellings.push_back(std::move(filled));
  if (any_parsed) spellings.push_back(std::move(unparsed));
  return spellings;
}

bool is_trained_answer(const Json& message) {
  return message["role"] == "assistant" && message.value("weight", Json()) != 0;
}

jinja::Value plain_message(const char* role, std::string_view content) {
  return jinja::Entries{{"role", role}, {"content", MarkedText(content, true)}};
}

}  // namespace treadle
