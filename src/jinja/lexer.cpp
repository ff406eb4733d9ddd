#include "jinja/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "jinja/strings.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace treadle::jinja {
namespace {

bool is_decimal(char byte) { return byte >= '0' && byte <= '9'; }

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), rest_(source), line_(line) {}

  std::vector<Lexeme> run() {
    while (!rest_.empty()) {
      size_t tag = rest_.find('{');
      while (tag != std::string::npos && rest_.substr(tag + 1, 1).find_first_of("{%#") != 0) {
        tag = rest_.find('{', tag + 1);
      }
      read_text(std::min(tag, rest_.size()));
      if (rest_.starts_with("{#")) {
        skip_comment();
      } else if (const size_t size = size_of_tag(rest_, "raw"); size > 0) {
        read_raw(size);
      } else if (!rest_.empty()) {
        read_tag();
      }
    }
    add(Type::kEnd, {});
    return std::move(lexemes_);
  }

 private:
  using Type = Lexeme::Type;

  void add(Type type, std::string_view text) { lexemes_.push_back({type, std::string(text), line_}); }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_spaces() { take(rest_.size() - stripped(rest_, Side::kLeft).size()); }

  // The text before the tag at `size`, less what that tag strips.
  void read_text(size_t size) {
    std::string_view text = rest_.substr(0, size);
    const std::string_view tag = rest_.substr(size, 3);
    if (tag.ends_with('-')) {
      text = stripped(text, Side::kRight);
    } else if (!tag.empty() && tag[1] != '{' && !tag.ends_with('+')) {
      const size_t line_start = text.rfind('\n') + 1;
      const bool starts_line = line_start > 0 || text.data() == source_.data() || text.data()[-1] == '\n';
      if (starts_line && stripped(text.substr(line_start), Side::kLeft).empty()) text = text.substr(0, line_start);
    }
    if (!text.empty()) add(Type::kText, text);
    take(size);
  }

  // Passes `size` bytes, which end with a tag's last two, and what the tag strips after it.
  void close_tag(size_t size, bool trims_newline) {
    const std::string_view end = take(size);
    const char sign = end.size() > 2 ? end[end.size() - 3] : ' ';
    if (sign == '-') skip_spaces();
    if (sign != '-' && sign != '+' && trims_newline && rest_.starts_with('\n')) take(1);
  }

  static size_t size_of_opening(std::string_view text) { return text.substr(2, 1).find_first_of("+-") == 0 ? 3 : 2; }

  // Of the tag that `text` starts with, if it holds only `word`. Otherwise zero.
  static size_t size_of_tag(std::string_view text, std::string_view word) {
    if (!text.starts_with("{%")) return 0;
    std::string_view rest = stripped(text.substr(size_of_opening(text)), Side::kLeft);
    if (!rest.starts_with(word)) return 0;
    rest = stripped(rest.substr(word.size()), Side::kLeft);
    if (rest.starts_with('-') || rest.starts_with('+')) rest.remove_prefix(1);
    return rest.starts_with("%}") ? text.size() - rest.size() + 2 : 0;
  }

  void skip_comment() {
    take(size_of_opening(rest_));
    const size_t end = rest_.find("#}");
    require(end != std::string::npos, "a comment is not closed");
    close_tag(end + 2, true);
  }

  void read_raw(size_t opening_size) {
    close_tag(opening_size, false);
    size_t end = rest_.find("{%");
    while (end != std::string::npos && size_of_tag(rest_.substr(end), "endraw") == 0) end = rest_.find("{%", end + 1);
    require(end != std::string::npos, "'raw' has no 'endraw'");
    read_text(end);
    close_tag(size_of_tag(rest_, "endraw"), true);
  }

  void read_tag() {
    const bool is_value = rest_[1] == '{';
    const std::string_view end = is_value ? "}}" : "%}";
    add(is_value ? Type::kOpenValue : Type::kOpenTag, take(size_of_opening(rest_)));
    for (int open_braces = 0;;) {
      skip_spaces();
      require(!rest_.empty(), "a tag is not closed with {}", end);
      const size_t sign = rest_[0] == '-' || (rest_[0] == '+' && !is_value) ? 1 : 0;
      if (open_braces == 0 && rest_.substr(sign).starts_with(end)) {
        add(Type::kClose, end);
        return close_tag(sign + 2, !is_value);
      }
      open_braces += rest_[0] == '{' ? 1 : rest_[0] == '}' ? -1 : 0;
      read_word();
    }
  }

  void read_word() {
    if (rest_[0] == '"' || rest_[0] == '\'') return read_string();
    if (is_decimal(rest_[0])) return read_number();
    size_t size = 0;
    while (size < rest_.size()) {
      const Character next = first_character(rest_.substr(size));
      if (!is_letter(next.code) && !is_digit(next.code) && next.code != '_') break;
      size += next.size;
    }
    if (size > 0) return add(Type::kName, take(size));
    static constexpr auto kPairs = std::to_array<std::string_view>({"//", "**", "==", "!=", "<=", ">="});
    if (std::ranges::contains(kPairs, rest_.substr(0, 2))) return add(Type::kSign, take(2));
    require(std::string_view("+-*/%~[](){}<>=.:|,").contains(rest_[0]), "unexpected '{}'",
            rest_.substr(0, first_character(rest_).size));
    add(Type::kSign, take(1));
  }

  void read_number() {
    const auto at = [&](size_t index) { return index < rest_.size() ? rest_[index] : '\0'; };
    const auto after = [&](size_t start, std::string_view digits = "0123456789_") {
      return std::min(rest_.find_first_not_of(digits, start), rest_.size());
    };
    const bool has_base = rest_[0] == '0' && std::string_view("xXoObB").contains(at(1));
    const size_t whole = has_base ? after(2, "0123456789abcdefABCDEF_") : after(0);
    size_t size = whole;
    if (!has_base && rest_.data()[-1] != '.') {  // In `a.0.1` both are indices.
      if (at(size) == '.' && is_decimal(at(size + 1))) size = after(size + 1);
      const size_t exponent = size + (at(size + 1) == '-' || at(size + 1) == '+' ? 2 : 1);
      if ((at(size) == 'e' || at(size) == 'E') && is_decimal(at(exponent))) size = after(exponent);
    }
    add(size == whole ? Type::kInteger : Type::kReal, replace_all(take(size), "_", ""));
  }

  void read_string() {
    const char quote = take(1)[0];
    std::string text;
    while (!rest_.starts_with(quote)) {
      require(rest_.size() > 1, "a string is not closed");
      const char byte = take(1)[0];
      text += byte == '\\' ? read_escape() : std::string(1, byte);
    }
    take(1);
    add(Type::kString, text);
  }

  // After the backslash.
  std::string read_escape() {
    constexpr std::string_view kLetters = "abfnrtv\\'\"\n";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = rest_[0];
    if (const size_t index = kLetters.find(letter); index != std::string::npos) {
      take(1);
      return std::string(kMeanings.substr(index, 1));
    }
    const bool is_octal = letter >= '0' && letter <= '7';
    const size_t size = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : is_octal ? 3 : 0;
    if (size == 0) return "\\";
    if (!is_octal) take(1);
    const std::string_view digits = rest_.substr(0, size);
    uint32_t code = 0;
    const size_t used = std::from_chars(digits.begin(), digits.end(), code, is_octal ? 8 : 16).ptr - digits.begin();
    require(is_octal || used == size, "\\{} needs {} hexadecimal digits", letter, size);
    take(used);
    return to_utf8(code);
  }

  std::string_view source_;
  std::string_view rest_;
  int& line_;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source, int& line) {
  std::string text = replace_all(replace_all(source, "\r\n", "\n"), "\r", "\n");
  if (text.ends_with('\n')) text.pop_back();
  line = 1;
  return Lexer(text, line).run();
}

}  // namespace treadle::jinja
