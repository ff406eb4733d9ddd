// The filters for strings and numbers.
#include <array>
#include <charconv>
#include <cmath>

#include "jinja/access.h"
#include "jinja/builtin.h"
#include "jinja/formatting.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "jinja/strings.h"
#include "text/utf8.h"

namespace treadle::jinja {
namespace {

Value default_filter(const Value& self, const Arguments& arguments) {
  const bool is_missing = arguments.get(1, "boolean").is_true() ? !self.is_true() : !self.is_defined();
  return is_missing ? arguments.get(0, "default_value", "") : self;
}

Value string_filter(const Value& self, const Arguments& /*arguments*/) { return to_string(self); }
Value safe_filter(const Value& self, const Arguments& /*arguments*/) { return {to_text(self), Kind::kMarkup}; }

template <bool kAlways>
Value escape_filter(const Value& self, const Arguments& /*arguments*/) {
  return self.is(Kind::kMarkup) && !kAlways ? self : Value(escape(to_text(self)), Kind::kMarkup);
}

Value trim_filter(const Value& self, const Arguments& arguments) {
  const Value string = to_string(self);
  return {strip(string.text(), Side::kBoth, arguments.get(0, "chars")), string.kind()};
}

template <Case kCase>
Value case_filter(const Value& self, const Arguments& /*arguments*/) {
  const Value string = to_string(self);
  return {change_case(string.text(), kCase), string.kind()};
}

Value center_filter(const Value& self, const Arguments& arguments) {
  return pad(to_text(self), arguments.get(0, "width", 80).integer(), Side::kBoth);
}

Value replace_filter(const Value& self, const Arguments& arguments) {
  const Value count = arguments.get(2, "count");
  return replace(to_text(self), to_text(arguments.need(0, "old")).bytes(), to_text(arguments.need(1, "new")),
                 count.is(Kind::kNone) ? -1 : count.integer());
}

Value format_filter(const Value& self, const Arguments& arguments) {
  return format_percents(to_text(self),
                         arguments.named.empty() ? Value(arguments.positional, Kind::kTuple) : Value(arguments.named));
}

MarkedText indentation(const Value& width) {
  return width.is_string() ? width.text() : repeat(MarkedText(" "), width.integer());
}

Value indent_filter(const Value& self, const Arguments& arguments) {
  const MarkedText indent = indentation(arguments.get(0, "width", 4));
  const bool indents_first = arguments.get(1, "first").is_true();
  const bool indents_blank = arguments.get(2, "blank").is_true();
  const Items lines = split_lines(MarkedText(self.text()).append("\n"), false);
  MarkedText result;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) result.append("\n");
    if (is_first ? indents_first : indents_blank || line.is_true()) result.append(indent);
    require_text_size(result.append(line.text()).size());
  }
  return {std::move(result), self.kind()};
}

Value truncate_filter(const Value& self, const Arguments& arguments) {
  const int64_t most = arguments.get(0, "length", 255).integer();
  const Value end = arguments.get(2, "end", "...");
  require(most >= length(end), "truncate needs a length of at least {}", length(end));
  if (length(self) - most <= arguments.get(3, "leeway", 5).integer()) return self;
  const Value start = get_slice(self, 0, most - length(end), Value::none());
  const Value kept = arguments.get(1, "killwords").is_true() ? start : split(start.text(), " ", 1, Side::kRight)[0];
  return operate(Operator::kAdd, kept, end);
}

Value count_words(const Value& self, const Arguments& /*arguments*/) {
  const MarkedText text = to_text(self);
  int64_t count = 0;
  bool in_word = false;
  for (std::string_view rest = text.bytes(); !rest.empty(); rest.remove_prefix(first_character(rest).size)) {
    const char32_t code = first_character(rest).code;
    const bool continues = is_letter(code) || is_digit(code) || code == '_';
    if (continues && !in_word) ++count;
    in_word = continues;
  }
  return count;
}

// The parameters are those of transformers, which replaces Jinja's own filter.
Value json_filter(const Value& self, const Arguments& arguments) {
  JsonStyle style{.only_ascii = arguments.get(0, "ensure_ascii").is_true(),
                  .sorts_keys = arguments.get(3, "sort_keys").is_true()};
  if (const Value indent = arguments.get(1, "indent"); !indent.is(Kind::kNone)) {
    style.indent = indentation(indent);
    style.after_item = MarkedText(",");
  }
  if (const Value separators = arguments.get(2, "separators"); !separators.is(Kind::kNone)) {
    const Items both = separators.iterate();
    require(both.size() == 2, "tojson needs two separators");
    style.after_item = both[0].text();
    style.after_key = both[1].text();
  }
  return to_json(self, style);
}

template <class Number, class... Base>
std::optional<Number> read_number(std::string_view text, Base... base) {
  text = stripped(text, Side::kBoth);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<double> as_real(const Value& value) {
  value.require_defined();
  if (value.is_string()) return read_number<double>(value.bytes());
  return value.is_number() ? std::optional(value.real()) : std::nullopt;
}

Value float_filter(const Value& self, const Arguments& arguments) {
  const std::optional<double> number = as_real(self);
  return number ? *number : arguments.get(0, "default", 0.0);
}

Value int_filter(const Value& self, const Arguments& arguments) {
  if (self.is_integral()) return self.integer();
  if (self.is_string()) {
    const int64_t base = arguments.get(1, "base", 10).integer();
    require(base >= 2 && base <= 36, "int needs a base from 2 to 36");
    std::string_view digits = self.bytes();
    if (digits.starts_with(base == 16 ? "0x" : base == 8 ? "0o" : "0b") && base != 10) digits.remove_prefix(2);
    if (const auto number = read_number<int64_t>(digits, static_cast<int>(base))) return *number;
  }
  const std::optional<double> number = as_real(self);
  return number && std::isfinite(*number) ? truncate(*number) : arguments.get(0, "default", 0);
}

Value abs_filter(const Value& self, const Arguments& /*arguments*/) {
  return operate(Operator::kMultiply, self, self.real() < 0 ? -1 : 1);
}

Value round_filter(const Value& self, const Arguments& arguments) {
  const int64_t digits = std::clamp<int64_t>(arguments.get(0, "precision", 0).integer(), -300, 300);
  const Value method = arguments.get(1, "method", "common");
  const double scale = std::pow(10.0, digits);
  if (method.bytes() == "ceil") return std::ceil(self.real() * scale) / scale;
  if (method.bytes() == "floor") return std::floor(self.real() * scale) / scale;
  require(method.bytes() == "common", "round's method must be common, ceil or floor");
  if (digits >= 0 && self.is_integral()) return self.integer();
  // Printing rounds the exact value, which scaling would disturb.
  if (digits >= 0) return *read_number<double>(fmt::format("{:.{}f}", self.real(), digits));
  const double unit = std::pow(10.0, -digits);
  const double rounded = std::nearbyint(self.real() / unit) * unit;
  return self.is_integral() ? Value(truncate(rounded)) : Value(rounded);
}

constexpr auto kScalarFilters = std::to_array<NamedBuiltin>({
    {"abs", abs_filter},
    {"capitalize", case_filter<Case::kCapitalized>},
    {"center", center_filter},
    {"d", default_filter},
    {"default", default_filter},
    {"e", escape_filter<false>},
    {"escape", escape_filter<false>},
    {"float", float_filter},
    {"forceescape", escape_filter<true>},
    {"format", format_filter},
    {"indent", indent_filter},
    {"int", int_filter},
    {"lower", case_filter<Case::kLower>},
    {"replace", replace_filter},
    {"round", round_filter},
    {"safe", safe_filter},
    {"string", string_filter},
    {"title", case_filter<Case::kWords>},
    {"tojson", json_filter},
    {"trim", trim_filter},
    {"truncate", truncate_filter},
    {"upper", case_filter<Case::kUpper>},
    {"wordcount", count_words},
});

}  // namespace

Builtin find_filter(std::string_view name) {
  const Builtin filter = find_builtin(kScalarFilters, name);
  return filter != nullptr ? filter : find_collection_filter(name);
}

}  // namespace treadle::jinja
