// Python's operations on strings. Positions count characters unless they are called offsets, and marks follow their
// bytes.
#pragma once

#include <optional>

#include "jinja/value.h"

namespace treadle::jinja {

bool is_space(char32_t code);
bool is_letter(char32_t code);
bool is_digit(char32_t code);
bool is_upper(char32_t code);
bool is_lower(char32_t code);
std::string to_utf8(char32_t code);

int64_t count_characters(std::string_view text);
// The size of the text for a position past its end.
size_t offset_of(std::string_view text, int64_t position);
// An offset, or npos. Unlike std::string's searches, these take linear time.
size_t find_first(std::string_view text, std::string_view part, size_t start = 0);
size_t find_last(std::string_view text, std::string_view part);

enum class Side : uint8_t { kLeft, kRight, kBoth };

// White space, unless `characters` are given.
std::string_view stripped(std::string_view text, Side side, std::optional<std::string_view> characters = {});
// `characters` may be none.
MarkedText strip(const MarkedText& text, Side side, const Value& characters);
// `side` is where the filling goes.
MarkedText pad(const MarkedText& text, int64_t width, Side side, const MarkedText& fill = MarkedText(" "));
MarkedText repeat(const MarkedText& text, int64_t times);

// At runs of white space if `separator` is none. A negative `most` is no limit; otherwise cuts start from `side`.
Items split(const MarkedText& text, const Value& separator, int64_t most, Side side);
Items split_lines(const MarkedText& text, bool keeps_ends);
MarkedText join(const Items& strings, const MarkedText& separator);
MarkedText replace(const MarkedText& text, std::string_view from, const MarkedText& to, int64_t most);

enum class Case : uint8_t {
  kLower,
  kUpper,
  kSwapped,
  kCapitalized,
  kTitle,  // A word starts after anything but a letter, as in Python.
  kWords,  // A word starts after a space, a hyphen or an opening bracket, as in Jinja's `title`.
};
MarkedText change_case(const MarkedText& text, Case wanted);

// For HTML.
MarkedText escape(const MarkedText& text);

}  // namespace treadle::jinja
