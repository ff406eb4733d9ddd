#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/command_line.h"
#include "cli/output.h"

namespace treadle {
namespace {

constexpr std::array kCommands = {
    CommandEntry{"train", "Train a model on your text", make_train_command},
    CommandEntry{"finetune", "Tune a model on your conversations or text", make_finetune_command},
    CommandEntry{"steer", "Make a control vector from pairs of contrasting prompts", make_steer_command},
    CommandEntry{"run", "Continue a prompt", make_run_command},
    CommandEntry{"chat", "Hold a conversation", make_chat_command},
    CommandEntry{"eval", "Measure how well a model predicts some text", make_eval_command},
    CommandEntry{"export", "Write a model in another format or type", make_export_command},
    CommandEntry{"tokenize", "Print the token ids of a text", make_tokenize_command},
    CommandEntry{"inspect", "Describe a model", make_inspect_command},
    CommandEntry{"dump", "Write the logits and gradients for some token ids", make_dump_command},
    CommandEntry{"bench", "Measure the speed of a model, or the limits of the device", make_bench_command},
    CommandEntry{"devices", "List the devices", make_devices_command},
    CommandEntry{"selftest", "Check every operation on a device against the reference", make_selftest_command},
};

// Makes output that has nowhere to go fail as an ordinary write.
void guard_output() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // The next file that we open would take the number of a closed stream, and get what is printed to it.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

int run(std::vector<std::string> arguments) {
  Invocation invocation;  // Its device outlives whatever the command keeps.
  if (const std::unique_ptr<Command> command = parse_command_line(kCommands, std::move(arguments), invocation)) {
    command->run(invocation);
    invocation.print_profile();
  }
  return invocation.exit_status;
}

int failure(int status, const char* message) {
  remark(std::string("error: ") + message);
  return status;
}

}  // namespace
}  // namespace treadle

int main(int argc, char** argv) {
  treadle::guard_output();
  try {
    return treadle::run({argv + 1, argv + argc});
  } catch (const treadle::UsageError& error) {
    return treadle::failure(2, error.what());
  } catch (const std::bad_alloc&) {
    return treadle::failure(1, "out of memory; use a smaller model, context or batch");
  } catch (const std::exception& error) {
    return treadle::failure(1, error.what());
  }
}
