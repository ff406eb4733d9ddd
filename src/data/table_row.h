// The grammar of a row of CSV: RFC 4180's, with any delimiter and any line end.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

struct TableRow {
  std::vector<std::string> cells;  // At least one. CRLF inside a cell has become LF.
  size_t bytes = 0;                // With its line end.
};

// The row at the start of `text`. None if a quote is left open, or if more of a cell follows its closing quote.
// If `spaced`, a space after a delimiter belongs to it.
std::optional<TableRow> parse_table_row(std::string_view text, char delimiter, bool spaced = false);

}  // namespace treadle
