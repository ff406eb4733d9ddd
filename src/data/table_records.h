// The records of a CSV or TSV file, whose first row names the columns.
#pragma once

#include "data/records.h"

namespace treadle {

class TableRecords final : public Records {
 public:
  // The delimiter is the one that cuts the first row into most names, and `usual_delimiter` if none cuts it.
  TableRecords(TextFile& file, char usual_delimiter, std::string text_field);

  std::optional<Record> next() override;
  std::string json() const override;

 private:
  void choose_delimiter();
  void read_names();
  // Reads the next row that has something in it into `cells_`, or returns false.
  bool read_row();
  std::string_view rest() const { return file_.text().substr(file_.position(), kMaxRecordBytes); }

  TextFile& file_;
  char delimiter_;
  bool spaced_ = false;  // Whether a space follows each delimiter, as in the first row.
  std::string text_field_;
  std::vector<std::string> names_;  // A column with an empty one is left out.
  std::vector<std::string> cells_;
  size_t row_start_ = 0;
};

}  // namespace treadle
