// The commands that need no model.
#include <fmt/format.h>

#include "backends/gpu_apis.h"
#include "backends/selftest.h"
#include "cli/command.h"
#include "cli/output.h"
#include "core/units.h"

namespace treadle {
namespace {

Results named_row(const char* key, const std::string& id) { return Results().add(key, id, fmt::format("{:<10}", id)); }

Results adapter_row(const gpu::Adapter& adapter) {
  constexpr std::array kKinds = {"software", "integrated", "discrete"};  // By Adapter::Kind.
  return named_row("id", adapter.id)
      .add("name", adapter.name)
      .add("kind", std::string(kKinds.at(adapter.kind)))
      .add("memory_bytes", adapter.memory_bytes, format_bytes(adapter.memory_bytes));
}

class DevicesCommand final : public Command {
 public:
  void declare(Flags& /*flags*/) override {}

  void run(Invocation& invocation) override {
    std::vector<Results> devices;
    const auto add_opened = [&](const std::string& id) {
      devices.push_back(named_row("id", id).add("name", open_device({id, invocation.device.threads})->description()));
    };
    std::vector<Results> unavailable;
    add_opened("cpu");
    for (const GpuApi& api : gpu_apis()) {
      try {
        for (const gpu::Adapter& adapter : api.adapters()) devices.push_back(adapter_row(adapter));
      } catch (const Error& error) {
        unavailable.push_back(named_row("backend", std::string(api.name)).add("reason", std::string(error.what())));
      }
    }
    add_opened("reference");
    Results results;
    results.add("built", built_backends()).add("devices", devices);
    if (invocation.json || !unavailable.empty()) results.add("unavailable", unavailable);
    results.print(invocation.json);
  }
};

class SelftestCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.text("--filter", "TEXT", filter_, "Run only the cases whose names contain this, such as matmul");
  }

  void run(Invocation& invocation) override {
    const Backend& backend = invocation.backend();
    const std::vector<CaseReport> reports = check_each(invocation.devices().devices());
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
  std::vector<CaseReport> check_each(const std::vector<Backend*>& devices) const {
    std::vector<CaseReport> reports;
    for (Backend* device : devices) {
      for (CaseReport& report : selftest(*device, filter_)) {
        if (devices.size() > 1) report.name.insert(0, device->id() + " ");
        reports.push_back(std::move(report));
      }
    }
    return reports;
  }

  std::string filter_;
};

}  // namespace

std::unique_ptr<Command> make_devices_command() { return std::make_unique<DevicesCommand>(); }
std::unique_ptr<Command> make_selftest_command() { return std::make_unique<SelftestCommand>(); }

}  // namespace treadle
