#include "data/records.h"

#include <algorithm>
#include <cctype>

#include "data/json_records.h"
#include "data/table_records.h"

namespace treadle {

std::unique_ptr<Records> open_records(TextFile& file, FileFormat format, const std::string& text_field) {
  if (format == FileFormat::kJson) return std::make_unique<JsonRecords>(file, text_field);
  return std::make_unique<TableRecords>(file, format == FileFormat::kTsv ? '\t' : ',', text_field);
}

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

}  // namespace treadle
