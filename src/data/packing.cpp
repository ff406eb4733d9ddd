#include "data/packing.h"

#include <set>
#include <utility>

namespace treadle {

Packing pack_in_order(std::span<const int32_t> lengths, int64_t room) {
  Packing windows;
  int64_t left = 0;
  for (int64_t index = 0; index < std::ssize(lengths); ++index) {
    if (lengths[index] > left) {
      windows.emplace_back();
      left = room;
    }
    windows.back().push_back(index);
    left -= lengths[index];
  }
  return windows;
}

Packing pack_best_fit(std::span<const int32_t> lengths, int64_t room) {
  Packing windows;
  std::set<std::pair<int64_t, size_t>> open;  // The room left in a window, and its number.
  for (int64_t index = 0; index < std::ssize(lengths); ++index) {
    const auto fit = open.lower_bound({lengths[index], 0});
    const auto [left, window] = fit != open.end() ? open.extract(fit).value() : std::pair(room, windows.size());
    if (window == windows.size()) windows.emplace_back();
    windows[window].push_back(index);
    if (left > lengths[index]) open.emplace(left - lengths[index], window);
  }
  return windows;
}

}  // namespace treadle
