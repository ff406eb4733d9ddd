// From the program's arguments to a command whose flags are set.
#pragma once

#include <span>

#include "cli/command.h"

namespace treadle {

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*make)();
};

// Arguments that do not parse, as opposed to a command that failed.
class UsageError : public Error {
 public:
  using Error::Error;
};

// `arguments` leaves out the program's name. Returns null after printing the help or the version.
std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> commands, std::vector<std::string> arguments,
                                            Invocation& invocation);

}  // namespace treadle
