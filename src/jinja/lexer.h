// Cutting a template into text, the edges of tags, and the words inside tags.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace treadle::jinja {

struct Lexeme {
  enum class Type : uint8_t { kText, kOpenValue, kOpenTag, kClose, kName, kString, kInteger, kReal, kSign, kEnd };

  Type type;
  std::string text;  // A string's is without its quotes and escapes.
  int line;
};

// Applies white space control, with Jinja's trim_blocks and lstrip_blocks, and drops comments. The last lexeme is kEnd.
// `line` follows the work, so it says where an error is.
std::vector<Lexeme> lex(std::string_view source, int& line);

}  // namespace treadle::jinja
