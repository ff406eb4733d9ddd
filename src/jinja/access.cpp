#include "jinja/access.h"

#include <algorithm>
#include <charconv>

#include "jinja/methods.h"
#include "jinja/operators.h"
#include "jinja/strings.h"

namespace treadle::jinja {

Value get_attribute(const Value& value, const Value& name) {
  value.require_defined();
  if (value.is(Kind::kObject)) return value.object().attribute(name);
  if (std::optional<Value> method = find_method(value, name)) return *method;
  const Value* item = value.find(name);
  return item == nullptr ? Value::undefined(name) : *item;
}

Value get_item(const Value& value, const Value& key) {
  value.require_defined();
  if (const Value* item = value.find(key)) return *item;
  if (key.is_string()) return get_attribute(value, key);
  if (!key.is_integral() || !(value.is_array() || value.is_string())) return {};
  const int64_t size = length(value);
  const int64_t index = key.integer() + (key.integer() < 0 ? size : 0);
  if (index < 0 || index >= size) return Value::undefined(MarkedText(fmt::format("item {}", key.integer())));
  return value.is_array() ? value.items()[index] : get_slice(value, index, index + 1, Value::none());
}

Value get_path(const Value& value, const Value& path) {
  if (path.is(Kind::kNone)) return value;
  if (!path.is_string()) return get_item(value, path);
  Value found = value;
  for (const Value& key : split(path.text(), ".", -1, Side::kLeft)) {
    const std::string_view name = key.bytes();
    uint32_t index = 0;
    const auto [end, error] = std::from_chars(name.begin(), name.end(), index);
    found = get_item(found, error == std::errc() && end == name.end() ? Value(index) : key);
  }
  return found;
}

Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  value.require_defined();
  require(value.is_array() || value.is_string(), "{} cannot be sliced", value.type_name());
  const int64_t size = length(value);
  const int64_t stride = step.is(Kind::kNone) ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  require(stride != 0, "a slice's step is zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto bound = [&](const Value& given, int64_t otherwise) {
    if (given.is(Kind::kNone)) return otherwise;
    return std::clamp(given.integer() + (given.integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t first = bound(start, stride > 0 ? lowest : highest);
  const int64_t end = bound(stop, stride > 0 ? highest : lowest);
  if (value.is_string() && stride == 1) {
    const size_t offset = offset_of(value.bytes(), first);
    return {value.text().substr(offset, offset_of(value.bytes().substr(offset), end - first)), value.kind()};
  }
  const Value all = value.is_string() ? Value(value.iterate()) : value;
  Items items;
  for (int64_t at = first; stride > 0 ? at < end : at > end; at += stride) items.push_back(all.items()[at]);
  return value.is_string() ? Value(join(items, {}), value.kind()) : Value(std::move(items), value.kind());
}

}  // namespace treadle::jinja
