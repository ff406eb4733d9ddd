// A chart's axis: a range that holds the data, and round numbers to mark on it.
#pragma once

#include <string>
#include <vector>

namespace treadle {

struct Axis {
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  std::vector<double> ticks;

  // 0 at `low` and 1 at `high`.
  double position(double value) const;
};

// From 0 to `last_step`, with whole ticks.
Axis step_axis(double last_step);

// Logarithmic if that is allowed and the values are positive. Otherwise linear, and includes 0.
Axis value_axis(double low, double high, bool may_be_logarithmic);

// Such as "0.25", "3e-05" or "12.5k".
std::string tick_label(double value);

}  // namespace treadle
