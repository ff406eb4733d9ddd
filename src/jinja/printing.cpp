#include "jinja/printing.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "jinja/operators.h"
#include "jinja/strings.h"
#include "text/utf8.h"

namespace treadle::jinja {
namespace {

std::string spell_real(double number) {
  if (std::isnan(number)) return "nan";
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

// `escape_of` gives what stands for a character, or nothing if it stands for itself.
template <class Escape>
void append_quoted(MarkedText& out, const MarkedText& text, char quote, Escape escape_of) {
  out.append(std::string(1, quote));
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size, valid] = first_character(text.bytes().substr(at));
    const bool is_syntax = code == '\\' || code == static_cast<char32_t>(quote);
    const std::string escaped = is_syntax      ? std::string{'\\', static_cast<char>(code)}
                                : code == '\n' ? "\\n"
                                : code == '\r' ? "\\r"
                                : code == '\t' ? "\\t"
                                               : escape_of(static_cast<uint32_t>(code));
    if (!escaped.empty()) {
      require_text_size(out.append(text, copied, at - copied).append(escaped, text.is_marked(at)).size());
      copied = at + size;
    }
    at += size;
  }
  out.append(text, copied).append(std::string(1, quote));
}

std::string python_escape(uint32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  if (code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS)) return {};
  if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(uint32_t code, bool only_ascii) {
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code >= ' ' && (code < 0x7F || !only_ascii)) return {};
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
}

void append_repr(MarkedText& out, const Value& value) {
  require_text_size(out.size());
  if (value.is_string()) {
    const bool prefers_double = value.bytes().contains('\'') && !value.bytes().contains('"');
    if (value.is(Kind::kMarkup)) out.append("Markup(");
    append_quoted(out, value.text(), prefers_double ? '"' : '\'', python_escape);
    if (value.is(Kind::kMarkup)) out.append(")");
  } else if (value.is_array() || value.is(Kind::kView)) {
    const bool is_tuple = value.is(Kind::kTuple);
    out.append(is_tuple ? "(" : "[");
    for (const Value& item : value.items()) {
      if (&item != value.items().data()) out.append(", ");
      append_repr(out, item);
    }
    out.append(!is_tuple ? "]" : value.items().size() == 1 ? ",)" : ")");
  } else if (value.is(Kind::kDict)) {
    out.append("{");
    for (const auto& entry : value.entries()) {
      if (&entry != value.entries().data()) out.append(", ");
      append_repr(out, entry.first);
      append_repr(out.append(": "), entry.second);
    }
    out.append("}");
  } else if (value.is(Kind::kBool)) {
    out.append(value.is_true() ? "True" : "False");
  } else if (value.is_number()) {
    out.append(value.is_integral() ? std::to_string(value.integer()) : spell_real(value.real()));
  } else {
    out.append(value.is(Kind::kNone) ? "None"
               : value.is_defined()  ? fmt::format("<{}>", value.type_name())
                                     : "Undefined");
  }
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  MarkedText finish() { return std::move(out_); }

  void write(const Value& value, int level) {
    require_text_size(out_.size());
    if (value.is_string()) {
      write_string(value.text());
    } else if (value.is_array()) {
      write_each(value.items(), "[", "]", level, [&](const Value& item) { write(item, level + 1); });
    } else if (value.is(Kind::kDict)) {
      Entries entries = value.entries();
      if (style_.sorts_keys) std::ranges::stable_sort(entries, less, &Entries::value_type::first);
      write_each(entries, "{", "}", level, [&](const auto& entry) {
        write_string(entry.first.is_string() ? entry.first.text() : MarkedText(scalar(entry.first)));
        out_.append(style_.after_key);
        write(entry.second, level + 1);
      });
    } else {
      out_.append(scalar(value));
    }
  }

 private:
  static std::string scalar(const Value& value) {
    value.require_defined();
    if (value.is(Kind::kNone)) return "null";
    if (value.is(Kind::kBool)) return value.is_true() ? "true" : "false";
    require(value.is_number(), "{} cannot be written as JSON", value.type_name());
    if (std::isnan(value.real())) return "NaN";
    if (std::isinf(value.real())) return value.real() > 0 ? "Infinity" : "-Infinity";
    return std::string(to_repr(value).bytes());
  }

  void write_string(const MarkedText& text) {
    append_quoted(out_, text, '"', [&](uint32_t code) { return json_escape(code, style_.only_ascii); });
  }

  void break_line(int level) {
    if (style_.indent) out_.append("\n").append(repeat(*style_.indent, level));
  }

  template <class Range, class Write>
  void write_each(const Range& range, std::string_view open, std::string_view close, int level, Write write_one) {
    out_.append(open);
    for (const auto& element : range) {
      if (&element != range.data()) out_.append(style_.after_item);
      break_line(level + 1);
      write_one(element);
    }
    if (!range.empty()) break_line(level);
    require_text_size(out_.append(close).size());
  }

  const JsonStyle& style_;
  MarkedText out_;
};

}  // namespace

MarkedText to_text(const Value& value) {
  if (value.is_string()) return value.text();
  return value.is_defined() ? to_repr(value) : MarkedText();
}

Value to_string(const Value& value) { return value.is_string() ? value : to_text(value); }

MarkedText to_repr(const Value& value) {
  MarkedText text;
  append_repr(text, value);
  return text;
}

MarkedText to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return writer.finish();
}

}  // namespace treadle::jinja
