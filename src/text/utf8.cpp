#include "text/utf8.h"

#include <utf8proc.h>

#include <cstdint>
#include <cstring>

#include "core/error.h"

namespace treadle {
namespace {

constexpr size_t kLongestCharacter = 4;
constexpr char32_t kReplacement = 0xFFFD;

constexpr bool starts_long_character(unsigned char byte) { return byte >= 0xC2 && byte <= 0xF4; }

size_t last_character_start(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && text.size() - start < kLongestCharacter && continues_character(text[start])) --start;
  return start;
}

}  // namespace

// Unlike utf8proc_iterate, this tells how far a broken character reaches.
Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  if (!starts_long_character(lead)) return {kReplacement, 1, false};
  const size_t size = 2 + static_cast<size_t>(lead >= 0xE0) + static_cast<size_t>(lead >= 0xF0);
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  unsigned lowest = 0x80;
  unsigned highest = 0xBF;
  if (lead == 0xE0) lowest = 0xA0;
  if (lead == 0xF0) lowest = 0x90;
  if (lead == 0xED) highest = 0x9F;
  if (lead == 0xF4) highest = 0x8F;
  char32_t code = lead & (0x7FU >> size);
  for (size_t at = 1; at < size; ++at) {
    const unsigned byte = at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
    if (byte < lowest || byte > highest) return {kReplacement, at, false};
    code = code << 6 | (byte & 0x3F);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {code, size, true};
}

Character last_character(std::string_view text) {
  const std::string_view tail = text.substr(last_character_start(text));
  const Character character = first_character(tail);
  return character.size == tail.size() ? character : Character{kReplacement, 1, false};
}

size_t valid_utf8_prefix(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    if (uint64_t eight = 0; text.size() - at >= sizeof(eight)) {
      std::memcpy(&eight, &text[at], sizeof(eight));
      if ((eight & 0x8080808080808080) == 0) {
        at += sizeof(eight);
        continue;
      }
    }
    const Character character = first_character(text.substr(at));
    if (!character.valid) break;
    at += character.size;
  }
  return at;
}

void require_utf8(std::string_view text, std::string_view what) {
  const size_t valid = valid_utf8_prefix(text);
  if (valid == text.size()) return;
  fail("{} is not UTF-8: byte 0x{:02X} at offset {} starts no valid character; convert it, for example with iconv",
       what, static_cast<unsigned char>(text[valid]), valid);
}

size_t unfinished_utf8_suffix(std::string_view text) {
  if (text.empty()) return 0;
  const Character last = last_character(text);
  return !last.valid && starts_long_character(text[text.size() - last.size]) ? last.size : 0;
}

std::string repair_utf8(std::string_view text) {
  std::string result;
  while (true) {
    const size_t valid = valid_utf8_prefix(text);
    result += text.substr(0, valid);
    if (valid == text.size()) return result;
    result += "\uFFFD";
    text.remove_prefix(valid + first_character(text.substr(valid)).size);
  }
}

bool is_white_space(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

}  // namespace treadle
