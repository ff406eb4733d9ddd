// Styled lines on a Screen: some that scroll away, and under them a block that is redrawn in place.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/screen.h"

namespace treadle {

enum class Style : uint8_t { kPlain, kBold, kDim, kAccent, kHighlight };

struct StyledText {
  std::string text;  // Any bytes.
  Style style = Style::kPlain;
};

using StyledLine = std::vector<StyledText>;
using StyledLines = std::vector<StyledLine>;

int columns_of(const StyledLine& line);

// The cursor rests, visible, at the start of the line under the block, so a killed process leaves nothing to mend.
class Console {
 public:
  explicit Console(Screen& screen) : screen_(screen) {}

  // Puts `lines` in place of the old block, and then `block`, cut to the screen's size. One write, so no flicker.
  void draw(const StyledLines& lines, const StyledLines& block);
  // Lets the block scroll away like any other lines.
  void keep_block() { block_widths_.clear(); }

 private:
  Screen& screen_;
  std::vector<int> block_widths_;
};

}  // namespace treadle
