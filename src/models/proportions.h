// The one rule for how wide and deep a model of a given size is.
#pragma once

#include <functional>

#include "models/architecture.h"

namespace treadle {

enum class Tying : uint8_t { kNever, kWhereLarge, kAlways };

// What an architecture spends its parameters on.
struct Costs {
  std::function<int64_t(int64_t width)> head_dim;  // Widths are whole heads.
  std::function<int64_t(int64_t width)> layer;
  Tying tying = Tying::kWhereLarge;
  int64_t position_rows = 0;
  int64_t fewest_layers = 1;
};

struct Proportions {
  int64_t width = 0;
  int64_t layers = 0;
  bool tied_head = false;
};

Proportions proportions_for(const SizeRequest& request, const Costs& costs);

// The hidden width at which a gated MLP costs about as much as a plain one four times as wide as the model.
inline int64_t usual_gated_width(int64_t width) { return 32 * std::max<int64_t>(1, (width + 6) / 12); }

}  // namespace treadle
