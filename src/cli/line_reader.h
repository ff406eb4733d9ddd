// What a person types, or a pipe gives, one message at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>

namespace treadle {

class LineReader {
 public:
  virtual ~LineReader() = default;

  // None at the end of the input.
  virtual std::optional<std::string> read() = 0;
};

// Reads standard input. On a terminal it prompts on standard error, with editing and history; a backslash at the end
// of a line continues it, pasted lines stay together, and Ctrl-C, if caught, gives an empty message.
std::unique_ptr<LineReader> open_line_reader();

}  // namespace treadle
