#include "data/message_dialects.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.h"
#include "data/document_cutter.h"
#include "data/records.h"

namespace treadle {
namespace {

struct Speaker {
  std::string_view name;
  std::string_view role;
};

constexpr std::string_view kCaller = "function_call";
constexpr std::array<Speaker, 16> kSpeakers = {{
    {"system", "system"},
    {"developer", "developer"},
    {"user", "user"},
    {"human", "user"},
    {"assistant", "assistant"},
    {"gpt", "assistant"},
    {"chatgpt", "assistant"},
    {"model", "assistant"},
    {"bot", "assistant"},
    {"ai", "assistant"},
    {kCaller, "assistant"},
    {"tool", "tool"},
    {"ipython", "tool"},
    {"function", "tool"},
    {"function_response", "tool"},
    {"observation", "tool"},
}};

// A template would pass over a misspelt role in silence.
Speaker speaker_of(const Json& name) {
  require(name.is_string(), R"(it has no "role" or "from")");
  const auto& spelling = name.get_ref<const std::string&>();
  const auto* found = std::ranges::find_if(kSpeakers, [&](const Speaker& s) { return same_name(s.name, spelling); });
  require(found != kSpeakers.end(), R"(its role is "{:.40}"; use system, user, assistant or tool)", spelling);
  return *found;
}

// Of a tool, or of a call to one.
Json as_function(const Json& value) {
  require(value.is_object() && (value.contains("function") || value.contains("name")),
          R"(a tool or a call to one must be an object with a "function" or a "name")");
  return value.contains("function") ? value : Json{{"type", "function"}, {"function", value}};
}

Json standard_calls(Json calls) {
  if (calls.is_string()) calls = parse_json(calls.get_ref<const std::string&>(), "its call to a tool");
  if (!calls.is_array()) calls = Json::array({calls});
  for (Json& call : calls) call = as_function(call);
  return calls;
}

// Null if there is no such key.
Json take_key(Json& object, const char* key) {
  Json value = object.contains(key) ? std::move(object[key]) : Json();
  object.erase(key);
  return value;
}

Json take_either_key(Json& object, const char* key, const char* other_key) {
  Json value = take_key(object, key);
  Json other = take_key(object, other_key);
  return value.is_null() ? std::move(other) : std::move(value);
}

Json standard_message(Json rest) {
  require(rest.is_object(), R"(it is not an object with a "role" and a "content")");
  const bool has_content = rest.contains("content") || rest.contains("value");
  const Speaker speaker = speaker_of(take_either_key(rest, "role", "from"));
  Json content = take_either_key(rest, "content", "value");
  Json calls = take_either_key(rest, "tool_calls", "function_call");
  const Json weight = take_key(rest, "weight");
  if (speaker.name == kCaller) calls = std::exchange(content, {});
  if (!calls.is_null()) calls = standard_calls(std::move(calls));
  require(has_content || !calls.empty(), R"(it has no "content" or "value")");
  require(weight.is_null() || weight.is_boolean() || weight == 0 || weight == 1, "its weight is {:.40}; use 0 or 1",
          json_text(weight));

  require(!content.is_null() || speaker.role != "user", "its content is null");
  if (content.is_null() && calls.empty()) content = "";  // Some templates know a call by its null content.
  if (content.is_number() || (content.is_object() && speaker.role == "tool")) content = json_text(content);
  const bool silent = calls.empty() && content.is_string() && is_blank(content.get_ref<const std::string&>());
  Json message{{"role", speaker.role}, {"content", std::move(content)}};
  if (!calls.empty()) message["tool_calls"] = std::move(calls);
  for (const auto& [key, value] : rest.items()) {
    if (!value.is_null()) message[key] = std::move(value);
  }
  if (speaker.role == "assistant" && (silent || weight == 0 || weight == false)) message["weight"] = 0;
  return message;
}

}  // namespace

Json list_in(const Json& value, std::string_view field) {
  if (value.is_null()) return Json::array();
  Json list = value;
  if (value.is_string()) {
    const std::string_view text = trimmed(value.get_ref<const std::string&>());
    if (text.empty()) return Json::array();
    require(!text.starts_with("[{'") && !text.starts_with("[['"),
            R"("{}" is a list as Python prints it; write it with json.dumps, or save the data as JSON Lines)", field);
    list = parse_json(text, fmt::format(R"(the text in "{}")", field));
  }
  require(list.is_array(), R"("{}" must be a list, and is a JSON {}{})", field, list.type_name(),
          list.is_object() ? R"(; from pandas, save with orient="records")" : "");
  return list;
}

Json standard_messages(const Json& list) {
  Json messages = Json::array();
  for (const Json& message : list) {
    try {
      messages.push_back(standard_message(message));
    } catch (const Error& error) {
      fail("message {}: {}", messages.size() + 1, error.what());
    }
  }
  return messages;
}

Json standard_tools(const Json& list) {
  Json tools;
  for (const Json& tool : list) tools.push_back(as_function(tool));
  return tools;
}

bool is_padded_with_nulls(const Json& messages) {
  return std::ranges::any_of(
      messages, [](const Json& message) { return message.contains("tool_calls") && message["tool_calls"].is_null(); });
}

void remove_null_keys(Json& value) {
  if (!value.is_structured()) return;
  for (auto item = value.begin(); item != value.end();) {
    remove_null_keys(*item);
    item = value.is_object() && item->is_null() ? value.erase(item) : std::next(item);
  }
}

}  // namespace treadle
