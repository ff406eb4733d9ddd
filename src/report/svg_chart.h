// A chart of values by step, as inline SVG. Its colors come from the page's style sheet.
#pragma once

#include <string>
#include <string_view>

#include "report/curve.h"

namespace treadle {

struct Chart {
  std::string_view title;  // Not escaped.
  int width = 0;           // In pixels, at full size.
  int height = 0;
  bool logarithmic = false;  // Where the values allow it.
  bool smoothed = false;     // Draws a moving average over the faint raw values.
  Curve line{512};
  Curve points{64};
};

std::string svg_chart(const Chart& chart, int64_t last_step);

}  // namespace treadle
