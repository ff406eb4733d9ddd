// Checks on UTF-8 text.
#pragma once

#include <cstddef>
#include <string_view>

namespace treadle {

// The length of the longest start of `text` made of whole, valid characters: text.size() if all of it is valid.
size_t valid_utf8_prefix(std::string_view text);

}  // namespace treadle
