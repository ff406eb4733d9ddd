#include "models/proportions.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace treadle {

Proportions proportions_for(const SizeRequest& request, const Costs& costs) {
  constexpr int64_t kWidestModel = 1 << 15;
  constexpr double kSizeWeight = 4;  // Missing the size by 5% is as bad as missing the depth by 20%.
  const auto size = static_cast<double>(request.parameters);
  Proportions best;
  double best_misfit = std::numeric_limits<double>::infinity();
  for (int64_t width = std::max<int64_t>(32, costs.head_dim(32)); width <= kWidestModel;
       width += costs.head_dim(width)) {
    const auto table = static_cast<double>(request.vocab_size * width);
    const bool tied = costs.tying == Tying::kWhereLarge ? table > 0.1 * size : costs.tying == Tying::kAlways;
    const double outside = (tied ? 1 : 2) * table + static_cast<double>((costs.position_rows + 1) * width);
    const auto layer = static_cast<double>(costs.layer(width));
    const double layers = std::max(static_cast<double>(costs.fewest_layers), std::round((size - outside) / layer));
    // Passes through 4 layers at width 128 and 12 at 768, and gives 22 at 2,048 and 33 at 4,096.
    const double usual_layers = 4 * std::pow(static_cast<double>(width) / 128, 0.61);
    const double misfit =
        std::hypot(kSizeWeight * std::log((outside + layers * layer) / size), std::log(layers / usual_layers));
    if (misfit < best_misfit) best = {width, std::llround(layers), tied};
    best_misfit = std::min(best_misfit, misfit);
  }
  return best;
}

}  // namespace treadle
