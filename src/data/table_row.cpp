#include "data/table_row.h"

#include <boost/parser/parser.hpp>

namespace treadle {

std::optional<TableRow> parse_table_row(std::string_view text, char delimiter, bool spaced) {
  namespace bp = boost::parser;
  TableRow row;
  const auto keep = [&](auto& context) { row.cells.push_back(std::move(bp::_attr(context))); };

  const auto padding = *bp::lit(' ');
  const auto inside = (bp::lit('"') >> bp::char_('"')) | (bp::lit('\r') >> bp::char_('\n')) | (bp::char_ - '"');
  const auto quoted = padding >> '"' >> (*inside)[keep] >> '"' >> padding;
  const auto plain = !(padding >> '"') >> (*(bp::char_ - delimiter - '\r' - '\n'))[keep];
  const auto separator = bp::lit(delimiter) >> bp::repeat(0, spaced ? 1 : 0)[bp::lit(' ')];
  const auto grammar = ((quoted | plain) % separator) >> (bp::lit("\r\n") | '\n' | '\r' | bp::eoi);

  const char* end = text.data();
  if (!bp::prefix_parse(end, text.data() + text.size(), grammar)) return std::nullopt;
  row.bytes = end - text.data();
  return row;
}

}  // namespace treadle
