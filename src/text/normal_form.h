// Unicode normalisation.
#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer_rules.h"

namespace treadle {

// `text` is valid UTF-8.
std::string to_normal_form(std::string_view text, NormalForm form);

}  // namespace treadle
