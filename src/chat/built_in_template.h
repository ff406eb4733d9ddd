// The chat template for a tokenizer that has none.
#pragma once

#include <string>

#include "text/tokenizer.h"

namespace treadle {

std::string built_in_template(const Tokenizer& tokenizer);

}  // namespace treadle
