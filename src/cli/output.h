// Results go to standard output, and remarks to standard error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace treadle {

// Unbuffered. Throws if standard output is closed or full.
void print(std::string_view text);
// One line.
void remark(std::string_view text);
// A line that the next one replaces, on a terminal only. Empty text clears it.
void show_progress(std::string_view text);

// So that a printed command can be pasted.
std::string shell_word(const std::string& text);

// Named results, printed as one JSON object or as a line each.
class Results {
 public:
  using Entry =
      std::variant<int64_t, double, std::string, std::vector<int32_t>, std::vector<std::string>, std::vector<Results>>;

  // `shown` replaces the value where a person reads it.
  Results& add(std::string name, Entry value, std::string shown = {});
  void print(bool json) const;

  struct Field;
  const std::vector<Field>& fields() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

struct Results::Field {
  std::string name;
  Entry value;
  std::string shown;
};

}  // namespace treadle
