// The two tables that are nearly all of a tokenizer.json, read without building a tree of JSON values.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace treadle {

// The texts point into the file, or into `unescaped`.
struct JsonTables {
  std::vector<std::pair<std::string_view, uint64_t>> vocabulary;
  std::vector<std::pair<std::string_view, std::string_view>> merges;  // the second is empty in what is not a pair
  std::string outline;  // the file with "model"'s "vocab" object and "merges" array emptied; not yet checked
  std::deque<std::string> unescaped;
};

JsonTables read_json_tables(std::string_view file);

}  // namespace treadle
