#include "jinja/value.h"

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "jinja/operators.h"
#include "text/utf8.h"

namespace treadle::jinja {
namespace {

// A list that holds another twice is small, but comparing or printing it takes as long as if it were not.
constexpr size_t kLargestValue = 8 * kLongestText;

}  // namespace

Value::Value(MarkedText text, Kind kind) : kind_(kind) {
  require_text_size(text.size());
  held_ = std::make_shared<MarkedText>(std::move(text));
}

Value::Value(Items items, Kind kind) : kind_(kind) {
  require_item_count(items.size());
  for (const Value& item : items) contain(item);
  held_ = std::make_shared<Items>(std::move(items));
}

Value::Value(Entries entries) : kind_(Kind::kDict) {
  for (const auto& [key, value] : entries) {
    contain(key);
    contain(value);
  }
  held_ = std::make_shared<Entries>(std::move(entries));
}

Value::Value(std::shared_ptr<Object> object) : kind_(Kind::kObject), depth_(object->depth() + 1) {
  require(depth_ <= kDeepestNesting, "values nest deeper than {} levels", kDeepestNesting);
  held_ = std::move(object);
}

void Value::contain(const Value& item) {
  depth_ = std::max(depth_, item.depth_ + 1);
  integer_ += static_cast<int64_t>(sizeof(Value) + item.total_size());
  require(depth_ <= kDeepestNesting, "values nest deeper than {} levels", kDeepestNesting);
  require(total_size() <= kLargestValue, "a value grows past the limit of {} MiB", kLargestValue >> 20);
}

Value Value::none() {
  Value value;
  value.kind_ = Kind::kNone;
  return value;
}

Value Value::undefined(const Value& name) {
  Value value;
  if (name.is_string()) value.held_ = name.held_;
  return value;
}

Value Value::from_json(const Json& json, bool marked) {
  const auto string = [&](const std::string& text) {
    require_utf8(text, "a string");
    return Value(MarkedText(text, marked));
  };
  if (json.is_string()) return string(json.get_ref<const std::string&>());
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > std::numeric_limits<int64_t>::max()) {
    return json.get<double>();
  }
  if (json.is_number()) return json.is_number_float() ? Value(json.get<double>()) : Value(json.get<int64_t>());
  if (json.is_array()) {
    Items items;
    for (const Json& item : json) items.push_back(from_json(item, marked));
    return items;
  }
  if (!json.is_object()) return none();
  Entries entries;
  for (const auto& [key, value] : json.items()) entries.emplace_back(string(key), from_json(value, marked));
  return entries;
}

bool Value::is_true() const {
  if (is_number()) return real() != 0;
  if (is_string()) return !text().empty();
  if (is(Kind::kGenerator) || is(Kind::kObject)) return true;
  if (has_items()) return !items().empty();
  return is(Kind::kDict) && !entries().empty();
}

std::string_view Value::type_name() const {
  // By Kind.
  static constexpr auto kNames =
      std::to_array<std::string_view>({"an undefined value", "none", "a boolean", "an integer", "a float", "a string",
                                       "a string", "a list", "a tuple", "a dict's view", "a generator", "a dict"});
  return is(Kind::kObject) ? object().type_name() : kNames.at(static_cast<size_t>(kind_));
}

void Value::require_defined() const {
  if (is_defined()) return;
  require(held_ != nullptr, "a value is undefined");
  fail("{} is undefined", static_cast<const MarkedText*>(held_.get())->bytes());
}

void Value::fail_as(std::string_view wanted) const {
  require_defined();
  fail("expected {}, but found {}", wanted, type_name());
}

int64_t Value::integer() const {
  if (!is_integral()) fail_as("an integer");
  return integer_;
}

double Value::real() const {
  if (!is_number()) fail_as("a number");
  return is_integral() ? static_cast<double>(integer_) : real_;
}

const MarkedText& Value::text() const {
  if (!is_string()) fail_as("a string");
  return *static_cast<const MarkedText*>(held_.get());
}

const Items& Value::items() const {
  if (!has_items()) fail_as("a list");
  return *static_cast<const Items*>(held_.get());
}

const Entries& Value::entries() const {
  if (!is(Kind::kDict)) fail_as("a dict");
  return *static_cast<const Entries*>(held_.get());
}

Object& Value::object() const {
  if (!is(Kind::kObject)) fail_as("a function");
  return *static_cast<Object*>(held_.get());
}

const Value* Value::find(const Value& key) const {
  if (!is(Kind::kDict)) return nullptr;
  for (const auto& [other, value] : entries()) {
    if (equal(other, key)) return &value;
  }
  return nullptr;
}

Items Value::iterate(size_t most) const {
  Items result;
  if (is_string()) {
    for (size_t at = 0; at < text().size() && result.size() < most;) {
      const size_t size = first_character(bytes().substr(at)).size;
      result.emplace_back(text().substr(at, size));
      require_item_count(result.size());
      at += size;
    }
  } else if (is(Kind::kDict)) {
    for (const auto& entry : entries()) {
      if (result.size() < most) result.push_back(entry.first);
    }
  } else if (is_defined()) {
    if (!has_items()) fail_as("something to loop over");
    Items& all = *static_cast<Items*>(held_.get());
    const auto end = all.begin() + static_cast<ptrdiff_t>(std::min(most, all.size()));
    result.assign(all.begin(), end);
    if (is(Kind::kGenerator)) all.erase(all.begin(), end);
  }
  return result;
}

size_t Value::own_size() const {
  if (is_string()) return text().size();
  if (has_items()) return items().size() * sizeof(Value);
  return is(Kind::kDict) ? entries().size() * 2 * sizeof(Value) : 0;
}

size_t Value::total_size() const { return has_items() || is(Kind::kDict) ? static_cast<size_t>(integer_) : own_size(); }

void set_entry(Entries& entries, const Value& key, Value value) {
  require(!key.is(Kind::kList) && !key.is(Kind::kDict), "{} cannot be a key", key.type_name());
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) { return equal(entry.first, key); });
  if (found == entries.end()) {
    entries.emplace_back(key, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

const Value* Arguments::find(size_t index, std::string_view name) const {
  if (index < positional.size()) return &positional[index];
  const auto found = std::ranges::find(named, name, [](const auto& entry) { return entry.first.bytes(); });
  return found == named.end() ? nullptr : &found->second;
}

Value Arguments::get(size_t index, std::string_view name, const Value& otherwise) const {
  const Value* found = find(index, name);
  return found == nullptr ? otherwise : *found;
}

const Value& Arguments::need(size_t index, std::string_view name) const {
  const Value* found = find(index, name);
  require(found != nullptr, "the argument '{}' is missing", name);
  return *found;
}

Arguments Arguments::without_first(size_t count) const {
  return {{positional.begin() + static_cast<ptrdiff_t>(std::min(count, positional.size())), positional.end()}, named};
}

Value Object::call(const Arguments& /*arguments*/) { fail("{} cannot be called", type_name()); }

}  // namespace treadle::jinja
