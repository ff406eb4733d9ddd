#include "cli/flags.h"

#include <algorithm>
#include <cassert>
#include <charconv>

#include "core/error.h"

namespace treadle {
namespace {

template <class T>
T parse_number(std::string_view text, Range<T> range, std::string_view what, std::string_view kind) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  require(error == std::errc() && end == text.end() && value >= range.lowest && value <= range.highest,
          "{} is \"{}\", but must be {} from {} to {}", what, text, kind, range.lowest, range.highest);
  return value;
}

}  // namespace

int64_t parse_integer(std::string_view text, Range<int64_t> range, std::string_view what) {
  return parse_number(text, range, what, "a whole number");
}

double parse_real(std::string_view text, Range<double> range, std::string_view what) {
  return parse_number(text, range, what, "a number");
}

bool Flags::given(std::string_view name) const {
  const auto flag = std::ranges::find(flags_, name, [](const Flag& each) { return last_name(each.names); });
  assert(flag != flags_.end());
  return flag->given;
}

}  // namespace treadle
