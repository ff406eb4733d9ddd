#include "core/units.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "core/error.h"

namespace treadle {
namespace {

struct Unit {
  char letter;
  double size;
};

std::string scaled(double value, std::span<const std::string_view> suffixes) {
  size_t power = 0;
  for (; value >= 999.5 && power + 1 < suffixes.size(); ++power) value /= 1000;
  return fmt::format("{:.{}f}{}", value, power > 0 && value < 99.95 ? 1 : 0, suffixes[power]);
}

// Takes a number and its optional unit off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  text.remove_prefix(end - text.data());
  if (text.empty()) return value;
  for (const Unit& unit : units) {
    if (std::tolower(static_cast<unsigned char>(text.front())) == unit.letter) {
      text.remove_prefix(1);
      return value * unit.size;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string format_count(double count) {
  return scaled(count, std::array<std::string_view, 5>{"", "k", "M", "B", "T"});
}

std::string format_bytes(double bytes) {
  return scaled(bytes, std::array<std::string_view, 6>{" B", " kB", " MB", " GB", " TB", " PB"});
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

int64_t parse_count(std::string_view text, std::string_view what) {
  std::string_view rest = text;
  const double count = take_quantity(rest, std::array<Unit, 3>{{{'k', 1e3}, {'m', 1e6}, {'b', 1e9}}}).value_or(0);
  require(rest.empty() && count >= 1 && count < 1e15, "{} is \"{}\"; give a count such as 800k, 10M or 1.5B", what,
          text);
  return std::llround(count);
}

double parse_duration(std::string_view text, std::string_view what) {
  constexpr std::array<Unit, 4> kUnits = {{{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}}};
  std::string_view rest = text;
  double seconds = 0;
  while (const std::optional<double> part = take_quantity(rest, kUnits)) seconds += *part;
  require(rest.empty() && seconds > 0 && seconds < 1e9, "{} is \"{}\"; give a time such as 30s, 20m or 1h30m", what,
          text);
  return seconds;
}

}  // namespace treadle
