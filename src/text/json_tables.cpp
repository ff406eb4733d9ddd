#include "text/json_tables.h"

#include <charconv>

#include "text/json_fields.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace treadle {
namespace {

class TableScanner {
 public:
  explicit TableScanner(std::string_view file) : file_(file) {}

  JsonTables scan() && {
    int depth = 0;
    bool in_model = false;
    while (skip_space() < file_.size()) {
      if (const char next = file_[at_]; next != '"') {
        depth += static_cast<int>(next == '{' || next == '[') - static_cast<int>(next == '}' || next == ']');
        ++at_;
        continue;
      }
      const std::string_view key = text();
      if (!accept(':')) continue;
      if (depth == 1) in_model = key == "model";
      if (depth != 2 || !in_model) continue;
      if (key == "vocab" && accept('{')) take_table('}', [&] { take_piece(); });
      if (key == "merges" && accept('[')) take_table(']', [&] { take_merge(); });
    }
    tables_.outline += file_.substr(copied_);
    return std::move(tables_);
  }

 private:
  size_t skip_space() {
    const auto is_space = [](char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; };
    size_t at = at_;
    while (at < file_.size() && is_space(file_[at])) ++at;
    return at_ = at;
  }

  bool accept(char sign) {
    const bool found = skip_space() < file_.size() && file_[at_] == sign;
    at_ += static_cast<size_t>(found);
    return found;
  }

  void expect(char sign) {
    if (!accept(sign)) fail("it is not valid JSON: expected {} at byte {}", sign, at_);
  }

  std::string_view text() {
    expect('"');
    const size_t start = at_;
    size_t end = start;
    bool escaped = false;
    for (; end < file_.size() && file_[end] != '"'; ++end) {
      if (file_[end] != '\\') continue;
      escaped = true;
      ++end;
    }
    at_ = std::min(end, file_.size());
    expect('"');
    if (!escaped) return file_.substr(start, end - start);
    const auto unescape = [&] {
      return SortedJson::parse(file_.substr(start - 1, end - start + 2)).get<std::string>();
    };
    return tables_.unescaped.emplace_back(reading_json(unescape, "it is not valid JSON"));
  }

  // Starts after the opening bracket, and leaves the rows out of the outline.
  template <class TakeRow>
  void take_table(char closing, TakeRow take_row) {
    tables_.outline += file_.substr(copied_, at_ - copied_);
    if (!accept(closing)) {
      take_row();
      while (accept(',')) take_row();
      expect(closing);
    }
    copied_ = at_ - 1;
  }

  void take_piece() {
    const std::string_view spelling = text();
    expect(':');
    uint64_t id = UINT64_MAX;
    at_ = std::from_chars(file_.data() + skip_space(), file_.data() + file_.size(), id).ptr - file_.data();
    if (id == UINT64_MAX) fail("\"{}\" has no valid id", spelling);
    tables_.vocabulary.emplace_back(spelling, id);
  }

  void take_merge() {
    if (!accept('[')) return tables_.merges.push_back(split_merge(text()));
    const std::string_view left = text();
    expect(',');
    tables_.merges.emplace_back(left, text());
    expect(']');
  }

  std::string_view file_;
  size_t at_ = 0;
  size_t copied_ = 0;  // how much of the file the outline stands for
  JsonTables tables_;
};

}  // namespace

JsonTables read_json_tables(std::string_view file) {
  require_utf8(file, "it");
  return TableScanner(file).scan();
}

}  // namespace treadle
