// Which examples share a window.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

// For each window, the indices of its examples.
using Packing = std::vector<std::vector<int64_t>>;

// In both, a window's lengths add up to at most `room`, but a length above `room` has a window to itself.

// Keeps the order.
Packing pack_in_order(std::span<const int32_t> lengths, int64_t room);
// Puts each into the fullest window that it fits, which wastes least if the longest come first.
Packing pack_best_fit(std::span<const int32_t> lengths, int64_t room);

}  // namespace treadle
