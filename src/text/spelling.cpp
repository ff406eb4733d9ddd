#include "text/spelling.h"

#include <array>
#include <optional>

#include "text/utf8.h"

namespace treadle {
namespace {

constexpr std::string_view kHexDigits = "0123456789ABCDEF";

// In GPT-2's alphabet a visible Latin-1 character stands for itself, and the 68 other bytes get U+0100 onwards.
struct ByteLetters {
  std::array<char32_t, 256> letter_of_byte{};
  std::array<std::optional<char>, 256 + 68> byte_of_letter{};
};

constexpr ByteLetters kByteLetters = [] {
  ByteLetters result;
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const char32_t letter = visible ? byte : spare++;
    result.letter_of_byte[byte] = letter;
    result.byte_of_letter[letter] = std::optional(static_cast<char>(byte));
  }
  return result;
}();

std::string spell_bytes(std::string_view bytes) {
  std::string result;
  for (const char byte : bytes) {
    const char32_t letter = kByteLetters.letter_of_byte[static_cast<unsigned char>(byte)];
    if (letter >= 0x80) result += static_cast<char>(0xC0 | letter >> 6);
    result += static_cast<char>(letter >= 0x80 ? 0x80 | (letter & 0x3F) : letter);
  }
  return result;
}

std::optional<std::string> read_bytes(std::string_view spelling) {
  std::string result;
  while (!spelling.empty()) {
    const Character letter = first_character(spelling);
    if (letter.code >= kByteLetters.byte_of_letter.size()) return std::nullopt;
    const std::optional<char> byte = kByteLetters.byte_of_letter[letter.code];
    if (!byte) return std::nullopt;
    result += *byte;
    spelling.remove_prefix(letter.size);
  }
  return result;
}

std::optional<char> read_fallback_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  const size_t high = kHexDigits.find(spelling[3]);
  const size_t low = kHexDigits.find(spelling[4]);
  if (high == std::string_view::npos || low == std::string_view::npos) return std::nullopt;
  return static_cast<char>(high * 16 + low);
}

}  // namespace

std::string spell(const Piece& piece, Alphabet alphabet) {
  if (piece.kind == PieceKind::kReserved) return piece.bytes;
  if (piece.kind == PieceKind::kFallbackByte) {
    const auto byte = static_cast<unsigned char>(piece.bytes[0]);
    return {'<', '0', 'x', kHexDigits[byte / 16], kHexDigits[byte % 16], '>'};
  }
  return alphabet == Alphabet::kBytes ? spell_bytes(piece.bytes) : replace_all(piece.bytes, " ", kSpaceSign);
}

Piece read_spelling(std::string_view spelling, Alphabet alphabet) {
  if (alphabet == Alphabet::kBytes) {
    if (auto bytes = read_bytes(spelling)) return {std::move(*bytes), PieceKind::kText};
  } else if (const auto byte = read_fallback_byte(spelling)) {
    return {{*byte}, PieceKind::kFallbackByte};
  } else if (spelling.find(' ') == std::string_view::npos) {
    return {replace_all(spelling, kSpaceSign, " "), PieceKind::kText};
  }
  return {std::string(spelling), PieceKind::kReserved};
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace treadle
