// The only file that includes CLI11, which is slow to compile.
#include "cli/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/output.h"

namespace treadle {
namespace {

std::string overview(std::span<const CommandEntry> commands) {
  std::string text = "Treadle trains and runs language models.\n\nusage: treadle COMMAND [FLAGS]\n\n";
  for (const CommandEntry& command : commands) text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  return text + "\n`treadle COMMAND --help` lists a command's flags.\n";
}

// Ends the arguments that CLI11 would not take as typed: "[CLR]" as a list, "{}" as an empty one, and "--flag=" as
// having no value. No argument can hold it.
constexpr char kShield = '\0';

void declare(CLI::App& app, Flag& flag, const char* group) {
  const auto accept = [&flag](const CLI::results_t& values) {
    flag.given = true;
    for (const std::string& value : values) flag.accept(value.substr(0, value.find(kShield)));
    return true;
  };
  CLI::Option* option = app.add_option(flag.names, accept, flag.help);
  option->type_name(flag.value_name)->required(flag.required)->group(group);
  if (flag.values == Flag::Values::kMany) {
    option->expected(1, -1)->allow_extra_args()->take_all();
  } else {
    option->expected(flag.values == Flag::Values::kOne ? 1 : 0)->take_last()->disable_flag_override();
  }
}

}  // namespace

std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> commands, std::vector<std::string> arguments,
                                            Invocation& invocation) {
  if (arguments.empty()) throw UsageError("give a command; `treadle --help` lists them");
  const std::string name = arguments.front();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    print(name == "--version" ? "treadle " TREADLE_VERSION "\n" : overview(commands));
    return nullptr;
  }
  const auto entry = std::ranges::find(commands, name, &CommandEntry::name);
  if (entry == commands.end()) {
    throw UsageError(fmt::format("there is no command \"{}\"; `treadle --help` lists them", name));
  }

  std::unique_ptr<Command> command = entry->make();
  const size_t shared_count = invocation.flags.all().size();
  command->declare(invocation.flags);
  const std::span<Flag> flags = invocation.flags.all();
  CLI::App app(entry->summary, "treadle " + name);
  for (Flag& flag : flags.subspan(shared_count)) declare(app, flag, "OPTIONS");
  for (Flag& flag : flags.first(shared_count)) declare(app, flag, "FOR EVERY COMMAND");

  for (std::string& argument : arguments) {
    if (argument == "-ngl") argument = "--gpu-layers";  // It would be read as -n gl.
    if (argument.ends_with(']') || argument.ends_with('}') || argument.ends_with('=')) argument += kShield;
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see `treadle {} --help`", error.what(), name));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return command;
}

}  // namespace treadle
