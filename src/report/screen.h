// Where a Display's text goes.
#pragma once

#include <memory>
#include <string_view>

namespace treadle {

class Screen {
 public:
  struct Size {
    int columns = 80;
    int rows = 24;
  };

  virtual ~Screen() = default;
  virtual void write(std::string_view text) = 0;
  // Whether the cursor can be moved.
  virtual bool redraws() const = 0;
  virtual bool has_color() const = 0;
  virtual Size size() const = 0;
  // A steady clock, for pacing what is shown.
  virtual double seconds() const = 0;
};

// Redraws on a terminal unless TERM is "dumb", and then in color unless NO_COLOR is set.
std::unique_ptr<Screen> standard_error_screen();

}  // namespace treadle
