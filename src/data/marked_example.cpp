#include "data/marked_example.h"

#include <fmt/format.h>

#include "report/printable.h"

namespace treadle {

std::string marked_text(const Example& example, const Tokenizer& tokenizer, bool color) {
  std::string text;
  for (size_t at = 0; at < example.tokens.size();) {
    const bool trained = example.trained[at];
    std::string run;  // A character may span tokens.
    while (at < example.tokens.size() && example.trained[at] == trained) run += tokenizer.piece(example.tokens[at++]);
    run = printable(run);
    if (color) {
      text += fmt::format("\x1b[{}m{}\x1b[0m", trained ? "1;32" : "2", run);
    } else {
      text += trained ? "⟦" + run + "⟧" : run;
    }
  }
  return text;
}

}  // namespace treadle
