// The pieces that a Display is made of. Each fills at most `columns`, where its text allows.
#pragma once

#include <span>
#include <string_view>

#include "report/console.h"
#include "report/curve.h"
#include "report/history.h"

namespace treadle {

// Labels and values in two columns.
StyledLines fact_table(std::span<const Fact> facts, int columns);

// Wrapped text with a rule down its left side.
StyledLines quotation(std::string_view text, int columns);

// Items side by side, on as many lines as they need.
StyledLines flow(const StyledLines& items, int columns);

// `before`, a bar, the percentage and `after`. The bar gives way when space is short.
StyledLine progress_bar(std::string_view before, double fraction, std::string_view after, int columns);

// Rounded down, so that 100 means done. Any value, NaN included, gives 0 to 100.
int percent_of(double fraction);

// The curve in braille dots on a logarithmic scale, with its extremes marked. Empty when there is no room.
StyledLines loss_plot(const Curve& curve, int columns, int rows);

}  // namespace treadle
