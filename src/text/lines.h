#pragma once

#include <algorithm>
#include <string_view>

namespace treadle {

// Calls visit(number, line) for each line that is not empty, without its ending or a byte order mark.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.empty()) visit(number, line);
  }
}

}  // namespace treadle
