#include "cli/output.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/descriptor.h"
#include "core/json.h"
#include "report/printable.h"

namespace treadle {
namespace {

Json to_json(const Results& results);

template <class T>
Json to_json(const T& value) {
  return Json(value);
}

Json to_json(const std::vector<Results>& rows) {
  Json array = Json::array();
  for (const Results& row : rows) array.push_back(to_json(row));
  return array;
}

Json to_json(const Results& results) {
  Json object = Json::object();
  for (const Results::Field& field : results.fields()) {
    object[field.name] = std::visit([](const auto& value) { return to_json(value); }, field.value);
  }
  return object;
}

std::string to_text(const Results::Field& field);
std::string to_text(int64_t value) { return with_commas(value); }
std::string to_text(double value) { return fmt::format("{:.6g}", value); }
std::string to_text(const std::string& value) { return value; }
std::string to_text(const std::vector<int32_t>& values) { return fmt::to_string(fmt::join(values, ",")); }
std::string to_text(const std::vector<std::string>& values) { return fmt::to_string(fmt::join(values, ", ")); }

// An indented line for each row.
std::string to_text(const std::vector<Results>& rows) {
  std::string text;
  for (const Results& row : rows) {
    text += '\n';
    for (const Results::Field& field : row.fields()) text += "  " + to_text(field);
  }
  return text;
}

std::string to_text(const Results::Field& field) {
  return field.shown.empty() ? std::visit([](const auto& value) { return to_text(value); }, field.value) : field.shown;
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_with_errno("write to", "standard output");
  }
}

// A remark that cannot be written is not worth failing for.
void remark(std::string_view text) {
  show_progress("");
  std::fputs((printable(text) + '\n').c_str(), stderr);
}

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-+").contains(static_cast<char>(letter));
  };
  if (std::ranges::all_of(text, plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

void show_progress(std::string_view text) {
  if (::isatty(STDERR_FILENO) != 0) std::fputs(fmt::format("\r\033[K{}", text).c_str(), stderr);
}

Results& Results::add(std::string name, Entry value, std::string shown) {
  fields_.push_back({std::move(name), std::move(value), std::move(shown)});
  return *this;
}

void Results::print(bool json) const {
  if (json) return treadle::print(json_text(to_json(*this)) + '\n');
  size_t width = 0;
  for (const Field& field : fields_) width = std::max(width, field.name.size());
  std::string text;
  for (const Field& field : fields_) {
    std::string label = field.name;
    std::ranges::replace(label, '_', ' ');
    const std::string value = to_text(field);
    if (!value.empty() && !value.starts_with('\n')) label.resize(width + 2, ' ');
    text += label + value + '\n';
  }
  treadle::print(printable(text));
}

}  // namespace treadle
