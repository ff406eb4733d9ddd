#include "report/widgets.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/printable.h"

namespace treadle {
namespace {

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

// A braille character is 2 dots wide and 4 high.
class BrailleCanvas {
 public:
  BrailleCanvas(int columns, int rows) : cells_(rows, std::vector<uint8_t>(columns)) {}

  // From the top left.
  void set(int x, int y) {
    constexpr std::array<std::array<uint8_t, 2>, 4> kBits = {{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}};
    cells_[y / 4][x / 2] |= kBits[y % 4][x % 2];
  }

  // A cell's character is U+2800 plus its bits.
  std::string row(int index) const {
    std::string text;
    for (const uint8_t bits : cells_[index]) {
      text += bits == 0
                  ? " "
                  : std::string{'\xE2', static_cast<char>(0xA0 | bits >> 6), static_cast<char>(0x80 | (bits & 0x3F))};
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }

 private:
  std::vector<std::vector<uint8_t>> cells_;
};

// `count` values across the curve: means where buckets outnumber them, and interpolated where they do not.
std::vector<double> resample(std::span<const Curve::Bucket> buckets, int count) {
  const int64_t size = std::ssize(buckets);
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) {
    if (size >= count) {
      const int64_t first = i * size / count;
      const int64_t end = (i + 1) * size / count;
      for (int64_t j = first; j < end; ++j) values[i] += buckets[j].mean / static_cast<double>(end - first);
    } else {
      const double place = static_cast<double>(i * (size - 1)) / (count - 1);
      const auto left = static_cast<int64_t>(place);
      values[i] = std::lerp(buckets[left].mean, buckets[std::min(left + 1, size - 1)].mean, place - std::floor(place));
    }
  }
  return values;
}

}  // namespace

StyledLines fact_table(std::span<const Fact> facts, int columns) {
  int indent = 0;
  for (const Fact& fact : facts) indent = std::max(indent, columns_of(fact.label) + 2);
  StyledLines lines;
  for (const Fact& fact : facts) {
    std::string label = fact.label;
    for (const std::string& part : wrap_to_columns(fact.value, std::max(columns - indent, columns / 2))) {
      lines.push_back({{label + repeated(" ", indent - columns_of(label)), Style::kDim}, {part}});
      label.clear();
    }
  }
  return lines;
}

StyledLines quotation(std::string_view text, int columns) {
  StyledLines lines;
  text = text.substr(0, text.find_last_not_of(" \n") + 1);
  for (const std::string& part : wrap_to_columns(text, columns - 2)) lines.push_back({{"│ ", Style::kDim}, {part}});
  return lines;
}

StyledLines flow(const StyledLines& items, int columns) {
  const StyledText gap = {"   "};
  StyledLines lines;
  for (const StyledLine& item : items) {
    if (lines.empty() || columns_of(lines.back()) + columns_of(gap.text) + columns_of(item) > columns) {
      lines.push_back(item);
    } else {
      lines.back().push_back(gap);
      lines.back().insert(lines.back().end(), item.begin(), item.end());
    }
  }
  return lines;
}

int percent_of(double fraction) { return fraction > 0 ? static_cast<int>(std::min(fraction, 1.0) * 100 + 1e-9) : 0; }

StyledLine progress_bar(std::string_view before, double fraction, std::string_view after, int columns) {
  const int percent = percent_of(fraction);
  const std::string number = fmt::format("{:4}%", percent);
  const int length = std::max(0, columns - columns_of(before) - columns_of(number) - columns_of(after));
  const int done = length * percent / 100;
  return {{std::string(before)},
          {repeated("━", done), Style::kAccent},
          {repeated("─", length - done), Style::kDim},
          {number, Style::kBold},
          {std::string(after)}};
}

StyledLines loss_plot(const Curve& curve, int columns, int rows) {
  constexpr int kAxisColumns = 7;
  constexpr int kNarrowest = 8;
  constexpr double kSmallestLoss = 1e-4;
  columns -= kAxisColumns;
  if (curve.buckets().empty() || columns < kNarrowest || rows < 2) return {};

  std::vector<double> levels = resample(curve.buckets(), 2 * columns);
  for (double& level : levels) level = std::log(std::max(level, kSmallestLoss));
  const auto [low, high] = std::ranges::minmax(levels);
  const auto height_of = [top = high, range = std::max(high - low, 1e-9), rows](double level) {
    return static_cast<int>(std::lround((top - level) / range * (4 * rows - 1)));
  };

  BrailleCanvas canvas(columns, rows);
  for (int x = 0; x < 2 * columns; ++x) {
    const int y = height_of(levels[x]);
    const int previous = height_of(levels[std::max(x - 1, 0)]);
    for (int dot = std::min(y, previous + 1); dot <= std::max(y, previous - 1); ++dot) canvas.set(x, dot);
  }

  StyledLines lines;
  for (int row = 0; row < rows; ++row) {
    const double mark = std::exp(row == 0 ? high : low);
    const std::string label = mark < 1e5 ? fmt::format("{:f}", mark).substr(0, 5) : fmt::format("{:.0e}", mark);
    lines.push_back(
        {{row == 0 || row == rows - 1 ? label + " ┤" : "      │", Style::kDim}, {canvas.row(row), Style::kAccent}});
  }
  return lines;
}

}  // namespace treadle
