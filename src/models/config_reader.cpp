#include "models/config_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.h"

namespace treadle {
namespace {

std::string excerpt(const Json& value) {
  constexpr size_t kLongest = 60;
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

bool is_whole(const Json& value, int64_t lowest, int64_t highest) {
  return value.is_number_integer() && value.get<double>() >= lowest && value.get<double>() <= highest;
}

}  // namespace

ConfigReader::ConfigReader(const Json& object, std::string prefix) : object_(&object), prefix_(std::move(prefix)) {
  require(object.is_object(), "it holds {}, not a JSON object", excerpt(object));
}

bool ConfigReader::mentions(std::string_view key) const { return object_->contains(key); }

const Json* ConfigReader::find(std::string_view key) const {
  const auto found = object_->find(key);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

const Json& ConfigReader::at(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) fail("{}{} is missing", prefix_, key);
  return *value;
}

void ConfigReader::expect(bool condition, std::string_view key, std::string_view expected) const {
  if (!condition) fail("{}{} is {}, but must be {}", prefix_, key, excerpt(at(key)), expected);
}

int64_t ConfigReader::size(std::string_view key, std::optional<int64_t> fallback, int64_t largest) const {
  if (fallback && !has(key)) return *fallback;
  expect(is_whole(at(key), 1, largest), key, "a whole number from 1 to " + std::to_string(largest));
  return at(key).get<int64_t>();
}

int64_t ConfigReader::count(std::string_view key, std::optional<int64_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  expect(is_whole(at(key), 0, kLargestSize), key, fmt::format("a whole number from 0 to {}", kLargestSize));
  return at(key).get<int64_t>();
}

std::vector<int64_t> ConfigReader::numbers(std::string_view key, int64_t lowest) const {
  if (!has(key)) return {};
  const auto fits = [&](const Json& value) { return is_whole(value, lowest, kLargestSize); };
  expect(at(key).is_array() && std::all_of(at(key).begin(), at(key).end(), fits), key,
         fmt::format("a list of whole numbers from {} to {}", lowest, kLargestSize));
  return at(key).get<std::vector<int64_t>>();
}

double ConfigReader::number(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const Json& value = at(key);
  expect(value.is_number() && value.get<double>() >= 1e-20 && value.get<double>() <= 1e20, key,
         "a number from 1e-20 to 1e20");
  return value.get<double>();
}

bool ConfigReader::flag(std::string_view key, bool fallback) const {
  if (!has(key)) return fallback;
  expect(at(key).is_boolean(), key, "true or false");
  return at(key).get<bool>();
}

std::string ConfigReader::text(std::string_view key, std::optional<std::string> fallback) const {
  if (fallback && !has(key)) return std::move(*fallback);
  expect(at(key).is_string(), key, "a string");
  return at(key).get<std::string>();
}

size_t ConfigReader::index_among(const std::vector<std::string_view>& names, std::string_view key,
                                 const Json& value) const {
  const auto found = value.is_string() ? std::ranges::find(names, value.get<std::string>()) : names.end();
  if (found != names.end()) return found - names.begin();
  fail("{}{} {} is not implemented; there is {}", prefix_, key, excerpt(value),
       fmt::format("{}", fmt::join(names, ", ")));
}

size_t ConfigReader::choice(std::string_view key, const std::vector<std::string_view>& names,
                            std::string_view fallback) const {
  return index_among(names, key, has(key) ? at(key) : Json(fallback));
}

std::vector<size_t> ConfigReader::choices(std::string_view key, const std::vector<std::string_view>& names) const {
  std::vector<size_t> indices;
  if (!has(key)) return indices;
  expect(at(key).is_array(), key, "a list");
  for (const Json& value : at(key)) indices.push_back(index_among(names, key, value));
  return indices;
}

std::vector<Token> ConfigReader::tokens(std::string_view key) const {
  std::vector<Token> ids;
  if (!has(key)) return ids;
  for (const Json& id : at(key)) {  // A lone number iterates as itself.
    expect(is_whole(id, -1, std::numeric_limits<Token>::max()), key, "a token id or a list of them");
    ids.push_back(id.get<Token>());
  }
  return ids;
}

std::optional<ConfigReader> ConfigReader::object(std::string_view key) const {
  if (!has(key) || at(key).empty()) return std::nullopt;
  expect(at(key).is_object(), key, "an object");
  return ConfigReader(at(key), prefix_ + std::string(key) + ".");
}

void ConfigReader::refuse(std::string_view key, std::string_view harmless) const {
  if (!has(key) || at(key) == parse_json(harmless, key)) return;
  fail("{}{} is {}, which is not implemented; only {} is", prefix_, key, excerpt(at(key)), harmless);
}

}  // namespace treadle
