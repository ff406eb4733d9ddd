// Shows a person which tokens of an example are trained.
#pragma once

#include <string>

#include "core/example.h"
#include "text/tokenizer.h"

namespace treadle {

// All its text, special tokens included, made printable. Trained tokens are green and the others dim; without `color`,
// the trained ones are between ⟦ and ⟧.
std::string marked_text(const Example& example, const Tokenizer& tokenizer, bool color);

}  // namespace treadle
