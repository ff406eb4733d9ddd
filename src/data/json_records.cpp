#include "data/json_records.h"

#include <istream>
#include <nlohmann/json.hpp>
#include <streambuf>
#include <utility>

#include "core/error.h"
#include "core/units.h"

namespace treadle {
namespace {

// Lets the parser read one value in place, and tells how far it went.
class Cursor final : public std::streambuf {
 public:
  explicit Cursor(std::string_view text) {
    char* begin = const_cast<char*>(text.data());  // A get area is never written.
    setg(begin, begin, begin + text.size());
  }
  size_t consumed() const { return gptr() - eback(); }
};

// Takes the text and the names of the fields out of one record as the parser walks it, without building the record's
// tree.
class TextPicker final : public nlohmann::json::json_sax_t {
 public:
  TextPicker(std::string_view field, Record& record) : field_(field), record_(record) {}

  const std::string& syntax_error() const { return syntax_error_; }  // Empty if there is none.

  bool string(string_t& value) override {
    if (at_text()) record_.text = std::move(value);
    return true;
  }
  bool null() override {
    if (at_text()) record_.text = "";
    if (depth_ == 1 && !record_.fields.empty()) record_.fields.pop_back();
    return true;
  }
  bool key(string_t& name) override {
    if (depth_ != 1) return true;
    in_field_ = name == field_;
    record_.fields.push_back(name);
    return true;
  }
  bool start_object(size_t /*size*/) override { return nest(1); }
  bool end_object() override { return nest(-1); }
  bool start_array(size_t /*size*/) override { return nest(1); }
  bool end_array() override { return nest(-1); }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*spelling*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

  bool parse_error(size_t /*offset*/, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    // "[<kind>] <place within the record> - <cause>; last read: <up to the whole record>"
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    if (const size_t dash = cause.find(" - "); dash != std::string_view::npos) cause.remove_prefix(dash + 3);
    syntax_error_ = cause.substr(0, kListedBytes);
    return false;
  }

 private:
  static constexpr size_t kListedBytes = 200;

  bool at_text() const { return depth_ == 0 || (depth_ == 1 && in_field_); }
  bool nest(int levels) {
    depth_ += levels;
    return true;
  }

  std::string_view field_;
  Record& record_;
  int64_t depth_ = 0;
  bool in_field_ = false;
  std::string syntax_error_;
};

}  // namespace

JsonRecords::JsonRecords(TextFile& file, std::string text_field) : file_(file), field_(std::move(text_field)) {
  in_array_ = consume('[');
}

std::optional<Record> JsonRecords::next() {
  if (!find_record()) return std::nullopt;
  return parse_record();
}

char JsonRecords::peek() {
  while (file_.position() < file_.text().size()) {
    const char byte = file_.text()[file_.position()];
    if (byte == '\0') file_.advance_to(file_.position() + 1);  // Throws, as a zero is not text.
    if (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n') return byte;
    file_.advance_to(file_.position() + 1);
  }
  return '\0';
}

bool JsonRecords::consume(char expected) {
  if (peek() != expected) return false;
  file_.advance_to(file_.position() + 1);
  return true;
}

bool JsonRecords::find_record() {
  if (!in_array_) return peek() != '\0';
  const auto expect = [&](bool condition, std::string_view fault) {
    if (!condition) fail("{}: {}", file_.place(file_.position()), fault);
  };
  if (consume(']')) {
    in_array_ = false;
    expect(peek() == '\0', "more follows the end of the JSON array; give one array, or one object a line");
    return false;
  }
  expect(peek() != '\0', "the file ends inside its JSON array; it may be truncated");
  expect(std::exchange(first_, false) || consume(','), "a comma or ']' must follow a record in a JSON array");
  peek();
  return true;
}

Record JsonRecords::parse_record() {
  const size_t start = file_.position();
  Cursor cursor(file_.text().substr(start, kMaxRecordBytes));
  std::istream stream(&cursor);
  Record record{.offset = start};
  TextPicker picker(field_, record);
  nlohmann::json::sax_parse(stream, &picker, nlohmann::json::input_format_t::json, /*strict=*/false);
  // A wrong encoding is named before the syntax error that it causes.
  last_ = file_.advance_to(start + cursor.consumed());

  if (cursor.consumed() == kMaxRecordBytes) {
    fail("{}: the record is larger than {}; give one document a record", file_.place(start),
         format_bytes(kMaxRecordBytes));
  }
  if (!picker.syntax_error().empty()) {
    fail("{}: the record is not valid JSON ({}); mend it or remove it", file_.place(start), picker.syntax_error());
  }
  return record;
}

}  // namespace treadle
