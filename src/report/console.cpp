#include "report/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "core/arithmetic.h"
#include "report/printable.h"

namespace treadle {
namespace {

constexpr std::string_view kEraseLine = "\x1b[2K";
constexpr std::string_view kEraseBelow = "\x1b[J";

std::string render(const StyledLine& line, int columns, bool color) {
  constexpr std::array<std::string_view, 5> kCodes = {"", "1", "2", "36", "33"};  // In the order of Style.
  std::string text;
  for (const StyledText& part : line) {
    const std::string shown = cut_to_columns(part.text, columns);
    columns -= columns_of(part.text);
    const std::string_view code = kCodes.at(static_cast<size_t>(part.style));
    text += color && !code.empty() && !shown.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", code, shown) : shown;
  }
  return text + '\n';
}

}  // namespace

int columns_of(const StyledLine& line) {
  int columns = 0;
  for (const StyledText& part : line) columns += columns_of(part.text);
  return columns;
}

void Console::draw(const StyledLines& lines, const StyledLines& block) {
  const Screen::Size size = screen_.size();
  // A terminal that was made narrower has folded the old block's lines.
  int64_t old_rows = 0;
  for (const int width : block_widths_) old_rows += std::max<int64_t>(1, ceil_div(width, size.columns));
  block_widths_.clear();

  std::string text = old_rows > 0 ? fmt::format("\r\x1b[{}A", old_rows) : "";
  if (old_rows > 0 && !lines.empty()) text += kEraseBelow;
  for (const StyledLine& line : lines) text += render(line, std::numeric_limits<int>::max(), screen_.has_color());
  // Terminals disagree on what writing in the last column does, and the cursor needs a row.
  for (const StyledLine& line : std::span(block).last(std::min<size_t>(block.size(), size.rows - 1))) {
    text += kEraseLine;
    text += render(line, size.columns - 1, screen_.has_color());
    block_widths_.push_back(std::min(columns_of(line), size.columns - 1));
  }
  if (old_rows > 0) text += kEraseBelow;
  if (!text.empty()) screen_.write(text);
}

}  // namespace treadle
