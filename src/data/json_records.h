// The records in a file of JSON Lines or in a JSON array.
#pragma once

#include "data/records.h"

namespace treadle {

class JsonRecords final : public Records {
 public:
  JsonRecords(TextFile& file, std::string text_field);

  std::optional<Record> next() override;
  std::string json() const override { return std::string(last_); }

 private:
  // Skips white space and returns the byte after it, or 0 at the end of the file.
  char peek();
  bool consume(char expected);
  bool find_record();
  Record parse_record();

  TextFile& file_;
  std::string field_;
  std::string_view last_;
  bool in_array_ = false;
  bool first_ = true;
};

}  // namespace treadle
