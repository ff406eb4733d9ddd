// Reading, checking and repairing UTF-8.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace treadle {

// The length of the longest start of `text` made of whole, valid characters: text.size() if all of it is valid.
size_t valid_utf8_prefix(std::string_view text);

// Throws an Error that gives the offset of the first invalid byte. `what` names the text.
void require_utf8(std::string_view text, std::string_view what);

// How many bytes at the end of `text`, from 0 to 3, are a character that more bytes could complete.
size_t unfinished_utf8_suffix(std::string_view text);

// Each broken character and each stray byte becomes one U+FFFD.
std::string repair_utf8(std::string_view text);

struct Character {
  char32_t code;  // U+FFFD unless valid
  size_t size;    // in bytes, at least 1
  bool valid;
};

// `text` is not empty.
Character first_character(std::string_view text);
Character last_character(std::string_view text);

constexpr bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// Unicode's White_Space property.
bool is_white_space(char32_t code);

}  // namespace treadle
