// The texts in a file of JSON Lines or in a JSON array, a record at a time.
#pragma once

#include <optional>
#include <string>

#include "data/text_file.h"

namespace treadle {

// A record is a string, or an object whose `field` is one.
class JsonRecords {
 public:
  JsonRecords(TextFile& file, std::string field);

  // The next record's text, which is empty for a null. Nothing at the end of the file.
  std::optional<std::string> next();

 private:
  // Skips white space and returns the byte after it, or 0 at the end of the file.
  char peek();
  bool consume(char expected);
  bool find_record();
  std::string parse_record();

  TextFile& file_;
  std::string field_;
  bool in_array_ = false;
  bool first_ = true;
};

}  // namespace treadle
