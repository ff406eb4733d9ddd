// What a command is, and what every command is given. A new one is a file, a line here and a row in main.cpp.
#pragma once

#include <memory>

#include "backends/device_set.h"
#include "cli/flags.h"
#include "core/input_file.h"

namespace treadle {

class Architecture;

// One run of the program: the flags that all commands share, and the devices.
class Invocation {
 public:
  // Declares the shared flags.
  Invocation();
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  // The first call of any of these three opens the devices.
  DeviceSet& devices();
  Backend& backend() { return devices().backend(); }
  // The backend for a model, with its layers shared out so that the rehearsed work fits.
  Backend& place(const Architecture& architecture, std::vector<Rehearsal> rehearsals);

  int threads() const;
  // Throws if `path` exists, unless it is an empty folder or --force was given.
  void require_writable(const Path& path) const;
  // If --profile was given and the device was used.
  void print_profile() const;

  Flags flags;
  DeviceRequest device;
  std::optional<uint64_t> seed;
  std::optional<int64_t> context_length;
  bool json = false;
  bool force = false;
  int exit_status = 0;

 private:
  std::optional<DeviceSet> devices_;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(Flags& flags) = 0;
  // Throws to fail.
  virtual void run(Invocation& invocation) = 0;
};

std::unique_ptr<Command> make_train_command();
std::unique_ptr<Command> make_finetune_command();
std::unique_ptr<Command> make_steer_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_chat_command();
std::unique_ptr<Command> make_eval_command();
std::unique_ptr<Command> make_export_command();
std::unique_ptr<Command> make_tokenize_command();
std::unique_ptr<Command> make_inspect_command();
std::unique_ptr<Command> make_dump_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_devices_command();
std::unique_ptr<Command> make_selftest_command();

}  // namespace treadle
