// The records of a JSON file or of a table, one at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/sources.h"
#include "data/text_file.h"

namespace treadle {

// A parser holds a string about three times over, so this bounds memory.
inline constexpr size_t kMaxRecordBytes = 64'000'000;

struct Record {
  size_t offset = 0;                // Of its start in the file.
  std::vector<std::string> fields;  // The names of those that are not null.
  std::optional<std::string> text;  // The record if it is a string, or else its text field. Empty for a null.
};

class Records {
 public:
  virtual ~Records() = default;

  // Nothing at the end of the file. Throws at malformed syntax, with the file and the line.
  virtual std::optional<Record> next() = 0;
  // The whole of the last record. A table's row is an object of strings, with null for an empty cell.
  virtual std::string json() const = 0;
};

// `file` must outlive the result.
std::unique_ptr<Records> open_records(TextFile& file, FileFormat format, const std::string& text_field);

// Whether two names of fields are the same but for the case of their letters.
bool same_name(std::string_view a, std::string_view b);

}  // namespace treadle
