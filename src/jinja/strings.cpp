#include "jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "text/utf8.h"

namespace treadle::jinja {
namespace {

utf8proc_category_t category_of(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }
bool is_cased(char32_t code) { return is_upper(code) || is_lower(code); }

// Backwards, a search from the right is one from the left.
MarkedText reversed(const MarkedText& text) {
  MarkedText result;
  for (size_t at = text.size(); at > 0;) {
    const size_t size = last_character(text.bytes().substr(0, at)).size;
    at -= size;
    result.append(text, at, size);
  }
  return result;
}

Items split_at_spaces(const MarkedText& text, int64_t most) {
  Items parts;
  for (std::string_view rest = stripped(text.bytes(), Side::kLeft); !rest.empty();) {
    size_t size = std::ssize(parts) == most ? rest.size() : 0;
    while (size < rest.size() && !is_space(first_character(rest.substr(size)).code)) {
      size += first_character(rest.substr(size)).size;
    }
    parts.emplace_back(text.substr(text.size() - rest.size(), size));
    require_item_count(parts.size());
    rest = stripped(rest.substr(size), Side::kLeft);
  }
  return parts;
}

std::string in_upper_case(char32_t code, bool as_title) {
  if (code == U'ß') return as_title ? "Ss" : "SS";
  return to_utf8((as_title ? utf8proc_totitle : utf8proc_toupper)(static_cast<utf8proc_int32_t>(code)));
}

std::string in_lower_case(char32_t code, bool ends_word) {
  if (code == U'Σ' && ends_word) return "ς";
  if (code == U'İ') return "i\u0307";
  return to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

}  // namespace

bool is_space(char32_t code) { return is_white_space(code) || (code >= 0x1C && code <= 0x1F); }
bool is_letter(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LO;
}
bool is_digit(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_ND; }
bool is_upper(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LU; }
bool is_lower(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LL; }

std::string to_utf8(char32_t code) {
  require(utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(code)), "U+{:04X} is not a character",
          static_cast<uint32_t>(code));
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data())};
}

int64_t count_characters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, continues_character);
}

size_t offset_of(std::string_view text, int64_t position) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!continues_character(text[at]) && position-- <= 0) return at;
  }
  return text.size();
}

size_t find_first(std::string_view text, std::string_view part, size_t start) {
  if (start > text.size()) return std::string::npos;
  if (part.empty()) return start;
  const void* found = ::memmem(text.data() + start, text.size() - start, part.data(), part.size());
  return found == nullptr ? std::string::npos : static_cast<const char*>(found) - text.data();
}

size_t find_last(std::string_view text, std::string_view part) {
  const size_t found = find_first(std::string(text.rbegin(), text.rend()), std::string(part.rbegin(), part.rend()));
  return found == std::string::npos ? found : text.size() - found - part.size();
}

std::string_view stripped(std::string_view text, Side side, std::optional<std::string_view> characters) {
  constexpr size_t kMostCharacters = 4096;  // The search among them is linear.
  require(!characters || characters->size() <= kMostCharacters, "there are too many characters to strip");
  const auto goes = [&](char32_t code) { return characters ? characters->contains(to_utf8(code)) : is_space(code); };
  while (side != Side::kRight && !text.empty() && goes(first_character(text).code)) {
    text.remove_prefix(first_character(text).size);
  }
  while (side != Side::kLeft && !text.empty() && goes(last_character(text).code)) {
    text.remove_suffix(last_character(text).size);
  }
  return text;
}

MarkedText strip(const MarkedText& text, Side side, const Value& characters) {
  const std::string_view kept =
      stripped(text.bytes(), side, characters.is(Kind::kNone) ? std::nullopt : std::optional(characters.bytes()));
  return text.substr(kept.data() - text.bytes().data(), kept.size());
}

MarkedText repeat(const MarkedText& text, int64_t times) {
  MarkedText result;
  if (text.empty() || times <= 0) return result;
  require_text_size(std::min<size_t>(times, kLongestText + 1) * text.size());
  for (int64_t time = 0; time < times; ++time) result.append(text);
  return result;
}

MarkedText pad(const MarkedText& text, int64_t width, Side side, const MarkedText& fill) {
  const int64_t missing = std::max<int64_t>(std::max<int64_t>(width, 0) - count_characters(text.bytes()), 0);
  const int64_t left = side == Side::kBoth ? missing / 2 + (missing & width & 1) : side == Side::kLeft ? missing : 0;
  return repeat(fill, left).append(text).append(repeat(fill, missing - left));
}

Items split(const MarkedText& text, const Value& separator, int64_t most, Side side) {
  const bool at_spaces = separator.is(Kind::kNone);
  if (side == Side::kRight) {
    Items parts = split(reversed(text), at_spaces ? separator : reversed(separator.text()), most, Side::kLeft);
    std::ranges::reverse(parts);
    for (Value& part : parts) part = reversed(part.text());
    return parts;
  }
  if (at_spaces) return split_at_spaces(text, most);
  require(!separator.bytes().empty(), "the separator is empty");
  Items parts;
  size_t start = 0;
  while (std::ssize(parts) != most) {
    const size_t end = find_first(text.bytes(), separator.bytes(), start);
    if (end == std::string::npos) break;
    parts.emplace_back(text.substr(start, end - start));
    require_item_count(parts.size());
    start = end + separator.bytes().size();
  }
  parts.emplace_back(text.substr(start));
  return parts;
}

Items split_lines(const MarkedText& text, bool keeps_ends) {
  constexpr std::u32string_view kEnds = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  Items lines;
  size_t start = 0;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.bytes().substr(at);
    const Character character = first_character(rest);
    const size_t next = at + (rest.starts_with("\r\n") ? 2 : character.size);
    if (kEnds.contains(character.code)) {
      lines.emplace_back(text.substr(start, (keeps_ends ? next : at) - start));
      require_item_count(lines.size());
      start = next;
    }
    at = next;
  }
  if (start < text.size()) lines.emplace_back(text.substr(start));
  return lines;
}

MarkedText join(const Items& strings, const MarkedText& separator) {
  MarkedText result;
  for (const Value& string : strings) {
    if (&string != strings.data()) result.append(separator);
    require_text_size(result.append(string.text()).size());
  }
  return result;
}

MarkedText replace(const MarkedText& text, std::string_view from, const MarkedText& to, int64_t most) {
  MarkedText result;
  size_t copied = 0;
  for (size_t at = 0; most != 0 && (at = find_first(text.bytes(), from, at)) != std::string::npos;) {
    require_text_size(result.append(text, copied, at - copied).append(to).size());
    if (most > 0) --most;
    copied = at + from.size();
    at = from.empty() ? at + std::max<size_t>(offset_of(text.bytes().substr(at), 1), 1) : copied;
  }
  return result.append(text, copied);
}

MarkedText change_case(const MarkedText& text, Case wanted) {
  MarkedText result;
  char32_t before = ' ';
  for (size_t at = 0; at < text.size();) {
    const auto [code, size, valid] = first_character(text.bytes().substr(at));
    const bool starts_word =
        wanted == Case::kCapitalized ? at == 0
        : wanted == Case::kTitle
            ? !is_cased(before)
            : wanted == Case::kWords && (is_space(before) || std::u32string_view(U"-({[<").contains(before));
    const bool rises = starts_word || wanted == Case::kUpper || (wanted == Case::kSwapped && is_lower(code));
    const std::string_view rest = text.bytes().substr(at + size);
    result.append(
        rises ? in_upper_case(code, starts_word && wanted != Case::kWords)
              : in_lower_case(code, is_cased(before) && (rest.empty() || !is_cased(first_character(rest).code))),
        text.is_marked(at));
    before = code;
    at += size;
  }
  return result;
}

MarkedText escape(const MarkedText& text) {
  constexpr std::string_view kEscaped = "&<>'\"";
  static constexpr auto kEntities = std::to_array<std::string_view>({"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"});
  MarkedText result;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t index = kEscaped.find(text.bytes()[at]);
    result.append(index == std::string::npos ? text.bytes().substr(at, 1) : kEntities.at(index), text.is_marked(at));
  }
  return result;
}

}  // namespace treadle::jinja
