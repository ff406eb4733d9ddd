#include "report/printable.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

namespace treadle {
namespace {

struct Glyph {
  std::string_view bytes;
  int columns;
};

constexpr Glyph kReplacement = {"\uFFFD", 1};

// Controls, and the marks that have no width but reorder the text around them.
bool is_unsafe(int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// `newline` stands for each '\n'.
std::vector<Glyph> glyphs_of(std::string_view bytes, Glyph newline = kReplacement) {
  std::vector<Glyph> glyphs;
  while (!bytes.empty()) {
    int32_t code = 0;
    const auto decoded = utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes), &code);
    const bool valid = decoded > 0;
    const Glyph glyph = {bytes.substr(0, valid ? decoded : 1), valid ? utf8proc_charwidth(code) : 0};
    bytes.remove_prefix(glyph.bytes.size());
    if (glyph.bytes == "\n") {
      glyphs.push_back(newline);
    } else if (glyph.bytes == "\t") {
      glyphs.push_back({" ", 1});
    } else if (glyph.bytes != "\r") {
      glyphs.push_back(valid && !is_unsafe(code) ? glyph : kReplacement);
    }
  }
  return glyphs;
}

constexpr Glyph kLineBreak = {"\n", 0};

}  // namespace

std::string printable(std::string_view bytes) {
  std::string text;
  for (const Glyph& glyph : glyphs_of(bytes, kLineBreak)) text += glyph.bytes;
  return text;
}

int columns_of(std::string_view bytes) {
  int columns = 0;
  for (const Glyph& glyph : glyphs_of(bytes)) columns += glyph.columns;
  return columns;
}

std::string cut_to_columns(std::string_view bytes, int columns) {
  std::string text;
  for (const Glyph& glyph : glyphs_of(bytes)) {
    columns -= glyph.columns;
    if (columns < 0) break;
    text += glyph.bytes;
  }
  return text;
}

std::vector<std::string> wrap_to_columns(std::string_view bytes, int columns) {
  std::vector<std::string> lines(1);
  int used = 0;
  for (const Glyph& glyph : glyphs_of(bytes, kLineBreak)) {
    const bool full = used > 0 && used + glyph.columns > columns;
    if (glyph.bytes == "\n" || (full && glyph.bytes == " ")) {
      lines.emplace_back();
      used = 0;
      continue;
    }
    if (full) {  // The unfinished word moves down, unless it has the line to itself.
      const size_t space = lines.back().rfind(' ');
      std::string word;
      if (space != std::string::npos && space > 0) {
        word = lines.back().substr(space + 1);
        lines.back().resize(space);
      }
      used = columns_of(word);
      lines.push_back(std::move(word));
    }
    lines.back() += glyph.bytes;
    used += glyph.columns;
  }
  return lines;
}

std::string with_commas(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string format_loss(double loss) {
  return std::abs(loss) < 1e4 ? fmt::format("{:.4f}", loss) : fmt::format("{:.2e}", loss);
}

}  // namespace treadle
