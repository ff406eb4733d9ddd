// Where a long text can be cut without changing its tokens.
#pragma once

#include <string_view>

#include "text/tokenizer.h"

namespace treadle {

// Implements Tokenizer::last_cut(). `reach` is the most bytes that one token can span.
size_t last_safe_cut(const Tokenizer& tokenizer, std::string_view buffer, size_t reach);

}  // namespace treadle
