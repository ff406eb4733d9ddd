// Errors caused by what the user gave us. Our own bugs are asserts.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace treadle {

// Its message is shown as it is, so it names the thing, what was found and, where there is one, the mend.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_formatted(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_formatted(format.str, fmt::make_format_args(args...));
}

template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!condition) throw_formatted(format.str, fmt::make_format_args(args...));
}

// Puts `subject` before the message of an error.
template <class Read>
auto naming(const std::string& subject, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("{}: {}", subject, error.what());
  }
}

}  // namespace treadle
