#include "text/spelling.h"

#include <utf8proc.h>

#include <array>
#include <charconv>
#include <optional>

#include "core/error.h"
#include "text/utf8.h"

namespace treadle {
namespace {

constexpr std::string_view kHexDigits = "0123456789ABCDEF";
constexpr std::string_view kEscapedBytes = "\n\r\t\\'\"";
constexpr std::string_view kEscapeLetters = "nrt\\'\"";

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

// `rest` starts after a backslash. Takes the escape off it, and appends what that stands for.
void take_escape(std::string_view& rest, PythonLiteral literal, std::string& bytes) {
  require(!rest.empty(), "a token ends in a backslash");
  const char letter = rest[0];
  rest.remove_prefix(1);
  if (const size_t known = kEscapeLetters.find(letter); known != std::string_view::npos) {
    bytes += kEscapedBytes[known];
    return;
  }
  const size_t form = std::string_view(literal == PythonLiteral::kText ? "xuU" : "x").find(letter);
  require(form != std::string_view::npos, "a token has an unknown escape");
  const size_t digits = size_t{2} << form;
  const std::string_view hex = rest.substr(0, digits);
  uint32_t code = UINT32_MAX;
  const char* end = std::from_chars(hex.data(), hex.data() + hex.size(), code, 16).ptr;
  require(static_cast<size_t>(end - hex.data()) == digits && code <= 0x10FFFF, "a token has a broken escape");
  rest.remove_prefix(digits);
  if (literal == PythonLiteral::kBytes) {
    bytes += static_cast<char>(code);
  } else {
    std::array<utf8proc_uint8_t, 4> character{};
    const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), character.data());
    bytes.append(character.begin(), character.begin() + size);
  }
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
  } else if (!spelling.contains(' ')) {
    return {replace_all(spelling, kSpaceSign, " "), PieceKind::kText};
  }
  return {std::string(spelling), PieceKind::kReserved};
}

std::string spell_merge(const TokenizerRules& rules, const Merge& merge) {
  return spell(rules.pieces[merge.left], rules.alphabet) + ' ' + spell(rules.pieces[merge.right], rules.alphabet);
}

SpelledMerge split_merge(std::string_view spelling) {
  const size_t space = spelling.find(' ');
  return {spelling.substr(0, space), space == std::string_view::npos ? "" : spelling.substr(space + 1)};
}

void add_spelled_merge(TokenizerRules& rules, const TextIndex& ids, SpelledMerge merge) {
  const auto [left, right] = merge;
  const auto rank = static_cast<uint32_t>(rules.merges.size());
  require(!right.empty(), "merge {} is not a pair of pieces", rank + 1);
  const auto id_of = [&](std::string_view spelling) {
    const Token id = ids.find(spelling);
    require(id != kNoToken, "a merge needs \"{}\", which is not in the vocabulary", spelling);
    return id;
  };
  rules.merges.push_back({id_of(left), id_of(right), id_of(std::string(left).append(right)), rank});
}

std::string escape_python(std::string_view bytes) {
  std::string result;
  for (const char byte : bytes) {
    if (const size_t known = kEscapedBytes.find(byte); known != std::string_view::npos && byte != '"') {
      result += {'\\', kEscapeLetters[known]};
    } else if (byte >= ' ' && byte <= '~') {
      result += byte;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
  }
  return result;
}

std::string unescape_python(std::string_view spelling, PythonLiteral literal) {
  std::string bytes;
  while (!spelling.empty()) {
    const char next = spelling[0];
    spelling.remove_prefix(1);
    if (next == '\\') {
      take_escape(spelling, literal, bytes);
    } else {
      bytes += next;
    }
  }
  return bytes;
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
