#include "jinja/formatting.h"

#include <fmt/printf.h>

#include <algorithm>
#include <charconv>

#include "jinja/access.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "jinja/strings.h"

namespace treadle::jinja {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Runs `format`, once it is certain that `specification` asks for no huge width or precision.
template <class Format>
std::string format_within_bounds(std::string_view specification, Format format) {
  constexpr int kMostDigits = 6;
  require(std::ranges::count_if(specification, [&](char byte) { return kDigits.contains(byte); }) <= kMostDigits,
          "the format '{}' is too wide", specification);
  try {
    return format();
  } catch (const fmt::format_error&) {
    fail("the format '{}' does not suit its value", specification);
  }
}

// `specification` is such as "%-5.2f".
MarkedText format_percent(std::string specification, const Value& value) {
  const char type = specification.back();
  const auto print = [&](const auto& argument) {
    return format_within_bounds(specification, [&] { return fmt::sprintf(specification, argument); });
  };
  if (std::string_view("eEfFgG").contains(type)) return MarkedText(print(value.real()));
  if (std::string_view("dixXo").contains(type)) return MarkedText(print(truncate(value)));
  if (type == 'c' && !value.is_string()) return MarkedText(to_utf8(static_cast<char32_t>(value.integer())), true);
  require(std::string_view("src").contains(type), "the format '{}' is not supported", specification);
  MarkedText text = type == 'r' ? to_repr(value) : to_text(value);
  if (specification.size() == 2) return text;
  specification.back() = 's';
  return MarkedText(print(std::string(text.bytes())), text.has_marks());
}

// `specification` is what follows the colon.
MarkedText format_field(const Value& value, std::string_view specification) {
  if (specification.empty()) return to_text(value);
  const std::string pattern = fmt::format("{{:{}}}", specification);
  const auto print = [&](const auto& argument) {
    return format_within_bounds(specification, [&] { return fmt::format(fmt::runtime(pattern), argument); });
  };
  if (value.is_string()) return MarkedText(print(value.bytes()), value.text().has_marks());
  const bool as_integer = value.is_integral() && !std::string_view("eEfFgG").contains(specification.back());
  require(specification.back() != 'c', "the format '{}' is not supported", specification);
  return MarkedText(as_integer ? print(value.integer()) : print(value.real()));
}

// `name` is such as "", "0" or "user.name".
Value find_field_value(std::string_view name, const Arguments& arguments, size_t& next) {
  const size_t dot = std::min(name.find('.'), name.size());
  size_t index = dot == 0 ? next++ : std::string::npos;
  std::from_chars(name.begin(), name.begin() + dot, index);
  const Value* value = arguments.find(index, name.substr(0, dot));
  require(value != nullptr, "format() has no argument for {{{}}}", name);
  return dot == name.size() ? *value : get_path(*value, MarkedText(name.substr(dot + 1)));
}

}  // namespace

MarkedText format_percents(const MarkedText& pattern, const Value& values) {
  const Items items = values.is(Kind::kTuple) ? values.items() : Items{values};
  const std::string_view bytes = pattern.bytes();
  MarkedText result;
  size_t used = 0;
  size_t copied = 0;
  for (size_t at = 0; (at = bytes.find('%', copied)) != std::string::npos;) {
    result.append(pattern, copied, at - copied);
    const Value* value = nullptr;
    size_t start = at + 1;
    if (const size_t close = bytes.substr(start).starts_with('(') ? bytes.find(')', at) : 0; close > 0) {
      require(close != std::string::npos, "a format's key is not closed");
      value = values.find(pattern.substr(start + 1, close - start - 1));
      require(value != nullptr, "there is no value for the format {}", bytes.substr(at, close + 1 - at));
      start = close + 1;
    }
    const size_t type = bytes.find_first_not_of("0123456789.+-# ", start);
    require(type != std::string::npos, "a format is incomplete");
    copied = type + 1;
    if (bytes[type] == '%') {
      result.append(pattern, type, 1);
      continue;
    }
    require(value != nullptr || used < items.size(), "there are too few values for the format");
    const std::string specification = "%" + std::string(bytes.substr(start, copied - start));
    require_text_size(result.append(format_percent(specification, value != nullptr ? *value : items[used++])).size());
  }
  require(used == items.size() || values.is(Kind::kDict), "there are too many values for the format");
  return result.append(pattern, copied);
}

MarkedText format_braces(const MarkedText& pattern, const Arguments& arguments) {
  const std::string_view bytes = pattern.bytes();
  MarkedText result;
  size_t next = 0;
  size_t copied = 0;
  for (size_t at = 0; (at = bytes.find_first_of("{}", copied)) != std::string::npos;) {
    result.append(pattern, copied, at - copied);
    if (bytes.substr(at + 1).starts_with(bytes[at])) {
      result.append(pattern, at, 1);
      copied = at + 2;
      continue;
    }
    const size_t close = bytes.find('}', at);
    require(bytes[at] == '{' && close != std::string::npos, "a format has a single '{}'", bytes[at]);
    const std::string_view field = bytes.substr(at + 1, close - at - 1);
    const size_t colon = std::min(field.find(':'), field.size());
    const size_t bang = std::min(field.find('!'), colon);
    Value value = find_field_value(field.substr(0, bang), arguments, next);
    if (bang < colon) value = field.substr(bang).starts_with("!s") ? to_text(value) : to_repr(value);
    require_text_size(result.append(format_field(value, field.substr(std::min(colon + 1, field.size())))).size());
    copied = close + 1;
  }
  return result.append(pattern, copied);
}

}  // namespace treadle::jinja
