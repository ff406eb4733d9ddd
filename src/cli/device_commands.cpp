// The commands that need no model.
#include <fmt/format.h>

#include "backends/selftest.h"
#include "cli/command.h"
#include "cli/output.h"

namespace treadle {
namespace {

class DevicesCommand final : public Command {
 public:
  void declare(Flags& /*flags*/) override {}

  void run(Invocation& invocation) override {
    const std::vector<std::string> built = built_backends();
    std::vector<Results> devices;
    for (const std::string id : {"cpu", "reference"}) {
      const std::unique_ptr<Backend> backend = open_device({.device = id, .threads = invocation.device.threads});
      devices.push_back(Results().add("id", id, fmt::format("{:<10}", id)).add("name", backend->description()));
    }
    Results().add("built", built).add("devices", devices).print(invocation.json);
  }
};

class SelftestCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.text("--filter", "TEXT", filter_, "Run only the cases whose names contain this, such as matmul");
  }

  void run(Invocation& invocation) override {
    Backend& backend = invocation.backend();
    const std::vector<CaseReport> reports = selftest(backend, filter_);
    std::vector<Results> failures;
    for (const CaseReport& report : reports) {
      if (report.passed()) continue;
      failures.push_back(Results()
                             .add("name", report.name)
                             .add("error", report.error, fmt::format("error {:.2g}", report.error))
                             .add("limit", report.limit, fmt::format("limit {:.2g}", report.limit))
                             .add("worst", report.worst));
    }
    Results()
        .add("device", backend.id())
        .add("precision", std::string(format_as(backend.precision())))
        .add("cases", std::ssize(reports))
        .add("failures", failures, failures.empty() ? "none" : "")
        .print(invocation.json);
    require(failures.empty(), "{} of {} cases differ from the reference", failures.size(), reports.size());
  }

 private:
  std::string filter_;
};

}  // namespace

std::unique_ptr<Command> make_devices_command() { return std::make_unique<DevicesCommand>(); }
std::unique_ptr<Command> make_selftest_command() { return std::make_unique<SelftestCommand>(); }

}  // namespace treadle
