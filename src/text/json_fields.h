// Reading the fields of tokenizer files. One that is missing or of the wrong type throws the JSON library's exception.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/error.h"

namespace treadle {

using SortedJson = nlohmann::json;  // Json's linear search is too slow for thousands of added tokens.

// Null for a key that is absent or null.
template <class Value>
const Value* find_field(const Value& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

template <class Value>
const std::string& text_of(const Value& value) {
  return value.template get_ref<const std::string&>();
}

template <class Value>
const typename Value::array_t& list_of(const Value& value) {
  return value.template get_ref<const typename Value::array_t&>();
}

template <class Value>
bool flag(const Value& object, const char* key, bool otherwise = false) {
  const Value* value = find_field(object, key);
  return value == nullptr ? otherwise : value->template get<bool>();
}

// Runs `read`, and turns the JSON library's exceptions into an Error that starts with `problem`.
template <class Read>
auto reading_json(Read read, std::string_view problem = "a field is missing or has the wrong type") {
  try {
    return read();
  } catch (const SortedJson::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.<kind>] <cause>"
    fail("{}: {}", problem, message.substr(message.find(' ') + 1));
  }
}

inline SortedJson parse_object(std::string_view text, std::string_view what) {
  SortedJson object = reading_json([&] { return SortedJson::parse(text); }, fmt::format("{} is not valid JSON", what));
  require(object.is_object(), "{} is not a JSON object", what);
  return object;
}

}  // namespace treadle
