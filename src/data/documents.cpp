#include "data/documents.h"

#include <algorithm>

#include "data/json_records.h"
#include "data/text_file.h"

namespace treadle {

int64_t read_documents(const SourceFile& source, const std::string& text_field, int64_t limit, DocumentCutter& cutter,
                       const std::function<void(int64_t)>& reached) {
  TextFile file(source.path);
  const size_t end = std::min<size_t>(limit, file.text().size());
  const auto feed = [&](std::string_view text) {
    reached(static_cast<int64_t>(file.position()));
    cutter.add(text);
  };

  if (source.format == FileFormat::kText) {
    constexpr size_t kBlockBytes = 1 << 16;
    while (file.position() < end) feed(file.advance_to(std::min(file.position() + kBlockBytes, end)));
    return cutter.finish() ? 0 : 1;
  }

  JsonRecords records(file, text_field);
  int64_t empty_records = 0;
  while (const auto text = records.next()) {
    feed(*text);
    if (!cutter.finish()) ++empty_records;
    // At the file's end the loop goes round again, to find an array that is not closed.
    if (file.position() >= end && end < file.text().size()) break;
  }
  return empty_records;
}

}  // namespace treadle
