#include "data/table_records.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <utility>

#include "core/error.h"
#include "data/document_cutter.h"
#include "data/table_row.h"

namespace treadle {

TableRecords::TableRecords(TextFile& file, char usual_delimiter, std::string text_field)
    : file_(file), delimiter_(usual_delimiter), text_field_(std::move(text_field)) {
  file_.advance_to(file_.text().find_first_not_of("\r\n", file_.position()));
  choose_delimiter();
  if (read_row()) read_names();
}

void TableRecords::choose_delimiter() {
  constexpr std::string_view kExcelHint = "sep=";
  if (rest().starts_with(kExcelHint) && rest().find_first_of("\r\n") == kExcelHint.size() + 1) {
    delimiter_ = file_.advance_to(file_.position() + kExcelHint.size() + 1).back();
    return;
  }
  size_t most = 1;
  for (const char candidate : {delimiter_, ',', ';', '\t', '|'}) {
    const std::optional<TableRow> row = parse_table_row(rest(), candidate);
    if (!row || row->cells.size() <= most) continue;
    most = row->cells.size();
    delimiter_ = candidate;
  }
}

void TableRecords::read_names() {
  names_ = cells_;
  spaced_ = std::ranges::all_of(names_ | std::views::drop(1), [](const auto& name) { return name.starts_with(' '); });
  std::set<std::string_view> seen;
  for (std::string& name : names_) {
    name = trimmed(name);
    if (name.empty() || seen.insert(name).second) continue;
    fail("{}: two columns are named \"{:.60}\"; the first row must give each its own name", file_.place(row_start_),
         name);
  }
}

bool TableRecords::read_row() {
  do {
    row_start_ = file_.position();
    if (rest().empty()) return false;
    std::optional<TableRow> row = parse_table_row(rest(), delimiter_, spaced_);
    // A wrong encoding is named before the wrong quotes that it causes.
    file_.advance_to(row ? row_start_ + row->bytes : file_.text().find('\n', row_start_));
    if (!row || row->bytes == kMaxRecordBytes) {
      fail(
          "{}: a cell that starts with a quote does not end with one; put such a cell in quotes and double the quotes "
          "inside it, or save the table again",
          file_.place(row_start_));
    }
    cells_ = std::move(row->cells);
  } while (std::ranges::all_of(cells_, is_blank) || cells_ == names_);  // Joined files repeat the names.
  return true;
}

std::optional<Record> TableRecords::next() {
  if (!read_row()) return std::nullopt;
  while (cells_.size() > names_.size() && cells_.back().empty()) cells_.pop_back();
  if (cells_.size() != names_.size()) {
    fail(
        "{}: the row has {} cell{}, but the first row names {} ({:.200}); put a cell that holds {:?} or a line end in "
        "quotes, and remove any title above the names",
        file_.place(row_start_), cells_.size(), cells_.size() == 1 ? "" : "s", names_.size(),
        fmt::to_string(fmt::join(names_, ", ")), delimiter_);
  }
  Record record{.offset = row_start_};
  for (const auto& [name, cell] : std::views::zip(names_, cells_)) {
    if (name == text_field_ || (!record.text && same_name(name, text_field_))) record.text = cell;
    if (!name.empty() && !cell.empty()) record.fields.push_back(name);
  }
  return record;
}

std::string TableRecords::json() const {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [name, cell] : std::views::zip(names_, cells_)) {
    if (!name.empty()) object[name] = cell.empty() ? nlohmann::json() : nlohmann::json(cell);
  }
  return object.dump();
}

}  // namespace treadle
