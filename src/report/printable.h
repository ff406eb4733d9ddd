// Making arbitrary bytes safe to show, and measuring them in terminal columns.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

// Valid UTF-8 with no control character but '\n'. A tab becomes a space, '\r' goes, and the rest become U+FFFD.
std::string printable(std::string_view bytes);

// These three also make their text printable. The first two take it as one line, with U+FFFD for '\n'.
int columns_of(std::string_view bytes);
std::string cut_to_columns(std::string_view bytes, int columns);
// Breaks at newlines, and at spaces where it can. Gives at least one line.
std::vector<std::string> wrap_to_columns(std::string_view bytes, int columns);

// Such as "12,500".
std::string with_commas(int64_t count);
// Four decimals, unless the value is too large for them.
std::string format_loss(double loss);

}  // namespace treadle
