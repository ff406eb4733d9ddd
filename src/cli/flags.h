// How a command declares its flags. `names` is such as "-m,--model". A target keeps its value unless the flag is given.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/names.h"

namespace treadle {

// Both ends are included.
template <class T>
struct Range {
  T lowest;
  T highest;
};

inline constexpr int64_t kLargestCount = std::numeric_limits<int32_t>::max();
inline constexpr Range<int64_t> kPositive = {1, kLargestCount};
inline constexpr Range<int64_t> kNotNegative = {0, kLargestCount};

// `what` names the value in errors.
int64_t parse_integer(std::string_view text, Range<int64_t> range, std::string_view what);
double parse_real(std::string_view text, Range<double> range, std::string_view what);

struct Flag {
  enum class Values : uint8_t { kNone, kOne, kMany };

  std::string names;
  std::string value_name;  // Such as "FILE".
  std::string help;
  Values values;
  std::function<void(const std::string&)> accept;  // Called with each value; it may throw an Error.
  bool required = false;
  bool given = false;
};

// A target may be the value itself or a std::optional of it. Each call returns the flag, to set `required` on.
class Flags {
 public:
  Flag& add(Flag flag) { return flags_.emplace_back(std::move(flag)); }

  Flag& toggle(const char* names, bool& target, const char* help) {
    return add({names, "", help, Flag::Values::kNone, [&target](const std::string&) { target = true; }});
  }

  // For strings and paths.
  template <class T>
  Flag& text(const char* names, const char* value_name, T& target, const char* help) {
    return add({names, value_name, help, Flag::Values::kOne, [&target](const std::string& value) { target = value; }});
  }

  // Takes several values, and may be repeated.
  template <class T>
  Flag& list(const char* names, const char* value_name, std::vector<T>& target, const char* help) {
    const auto append = [&target](const std::string& value) { target.emplace_back(value); };
    return add({names, value_name, help, Flag::Values::kMany, append});
  }

  template <class T>
  Flag& integer(const char* names, T& target, Range<int64_t> range, const char* help) {
    const auto set = [=, &target](const std::string& value) { target = parse_integer(value, range, last_name(names)); };
    return add({names, "N", help, Flag::Values::kOne, set});
  }

  template <class T>
  Flag& real(const char* names, T& target, Range<double> range, const char* help) {
    const auto set = [=, &target](const std::string& value) { target = parse_real(value, range, last_name(names)); };
    return add({names, "X", help, Flag::Values::kOne, set});
  }

  // For enumerations that have Names.
  template <class Enum>
  Flag& choice(const char* names, std::optional<Enum>& target, const char* help) {
    const auto set = [&target](const std::string& value) { target = parse_name<Enum>(value); };
    return add({names, "NAME", help, Flag::Values::kOne, set});
  }

  // After parsing. `name` is the flag's last, such as "--model".
  bool given(std::string_view name) const;

  std::vector<Flag>& all() { return flags_; }

 private:
  static std::string_view last_name(std::string_view names) { return names.substr(names.rfind(',') + 1); }

  std::vector<Flag> flags_;
};

}  // namespace treadle
