#include "report/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "core/stopwatch.h"

namespace treadle {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

class StandardError final : public Screen {
 public:
  // Progress that cannot be shown is no reason to stop training.
  void write(std::string_view text) override { std::fwrite(text.data(), 1, text.size(), stderr); }
  bool redraws() const override { return redraws_; }
  bool has_color() const override { return has_color_; }
  double seconds() const override { return clock_.seconds(); }

  Size size() const override {
    winsize window{};
    if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 || window.ws_row == 0) return {};
    return {window.ws_col, window.ws_row};
  }

 private:
  bool redraws_ = ::isatty(STDERR_FILENO) != 0 && environment_value("TERM") != "dumb";
  bool has_color_ = redraws_ && environment_value("NO_COLOR").empty();
  Stopwatch clock_;
};

}  // namespace

std::unique_ptr<Screen> standard_error_screen() { return std::make_unique<StandardError>(); }

}  // namespace treadle
