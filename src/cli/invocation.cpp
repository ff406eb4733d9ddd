#include <fmt/format.h>

#include <algorithm>

#include "cli/command.h"
#include "cli/output.h"
#include "core/machine.h"
#include "core/units.h"

namespace treadle {

Invocation::Invocation() {
  constexpr int64_t kMostThreads = 1024;
  flags.text("--device", "NAME", device.device, "auto, or an id from `treadle devices`");
  flags.integer("-t,--threads", device.threads, {1, kMostThreads}, "Default: every core that the process may use");
  flags.choice("--precision", device.precision, "f32, bf16 or int16, for matrix products. Default: the device's");
  flags.text("--isa", "NAME", device.instruction_set, "The CPU's instruction set. Default: its best");
  flags.add({"--gpu-layers", "N", "Also -ngl. Only 0, as this build has no GPU device", Flag::Values::kOne,
             [](const std::string& count) {
               require(count == "0", "--gpu-layers must be 0: this build has no GPU device");
             }});
  flags.integer("-c,--ctx-size", context_length, kPositive, "The most tokens that a sequence may have");
  flags.integer("--seed", seed, {0, std::numeric_limits<int64_t>::max()}, "For everything that is random");
  flags.toggle("--profile", device.profile, "Print each kernel's time to standard error");
  flags.toggle("--json", json, "Print the results as one JSON value");
  flags.toggle("--force", force, "Overwrite existing output");
}

Backend& Invocation::backend() {
  if (device.device == "auto") device.device = "cpu";
  if (!backend_) backend_ = open_device(device);
  return *backend_;
}

int Invocation::threads() const { return device.threads > 0 ? device.threads : usable_cores(); }

void Invocation::require_writable(const Path& path) const {
  require(!path.empty(), "the output's name is empty");
  if (!exists(path)) return;
  // Renaming over one would replace it, not write to it.
  require(!is_other(path), "{} is a device or a pipe; give the name of a file", path.string());
  require(force || (is_directory(path) && is_empty(path)), "{} exists; add --force to overwrite it", path.string());
}

void Invocation::print_profile() const {
  if (!device.profile || !backend_) return;
  std::vector<KernelProfile> kernels = backend_->profile();
  if (kernels.empty()) return remark(fmt::format("{} has no kernels to profile", backend_->id()));
  std::ranges::sort(kernels, std::greater(), &KernelProfile::seconds);
  double total = 0;
  size_t width = 0;
  for (const KernelProfile& kernel : kernels) {
    total += kernel.seconds;
    width = std::max(width, kernel.kernel.size());
  }
  remark(fmt::format("{:<{}} {:>8} {:>9} {:>10} {:>10} {:>6} {:>8} {:>8}", "kernel", width, "calls", "bytes",
                     "operations", "ms", "share", "GB/s", "GFLOP/s"));
  for (const auto& [kernel, calls, bytes, operations, seconds] : kernels) {
    remark(fmt::format("{:<{}} {:>8} {:>9} {:>10} {:>10.2f} {:>5.1f}% {:>8.1f} {:>8.1f}", kernel, width, calls,
                       format_bytes(bytes), format_count(operations), 1e3 * seconds, 100 * seconds / total,
                       1e-9 * bytes / seconds, 1e-9 * operations / seconds));
  }
}

}  // namespace treadle
