#include <fmt/format.h>

#include <algorithm>

#include "cli/command.h"
#include "cli/output.h"
#include "core/environment.h"
#include "core/machine.h"
#include "core/units.h"
#include "models/outline.h"

namespace treadle {

Invocation::Invocation() {
  constexpr int64_t kMostThreads = 1024;
  device.device = text_variable({"TREADLE_DEVICE"}, "auto");
  device.remark = remark;
  flags.text("--device", "NAME", device.device,
             "auto, or an id from `treadle devices`. A list, such as cuda:0,cuda:1, splits the layers");
  flags.integer("-t,--threads", device.threads, {1, kMostThreads}, "Default: every core that the process may use");
  flags.choice("--precision", device.precision,
               "For matrix products: f32, bf16 (cpu, cuda), int16 (cpu) or f16 (vulkan). Default: the device's");
  flags.text("--isa", "NAME", device.instruction_set, "The CPU's instruction set. Default: its best");
  flags.integer("--gpu-layers", device.gpu_layers, kNotNegative,
                "Also -ngl. How many of the last layers run on the GPU. Default: as many as fit");
  flags.integer("-c,--ctx-size", context_length, kPositive, "The most tokens that a sequence may have");
  flags.integer("--seed", seed, {0, std::numeric_limits<int64_t>::max()}, "For everything that is random");
  flags.toggle("--profile", device.profile, "Print each kernel's time to standard error");
  flags.toggle("--json", json, "Print the results as one JSON value");
  flags.toggle("--force", force, "Overwrite existing output");
}

DeviceSet& Invocation::devices() { return devices_ ? *devices_ : devices_.emplace(device); }

Backend& Invocation::place(const Architecture& architecture, std::vector<Rehearsal> rehearsals) {
  const Outline outline(architecture);
  return devices().place({std::max(outline.layers, 1), outline.tied_head, std::move(rehearsals)});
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
  if (!device.profile || !devices_) return;
  const Backend& backend = devices_->backend();
  std::vector<KernelProfile> kernels = backend.profile();
  if (kernels.empty()) return remark(fmt::format("{} has no kernels to profile", backend.id()));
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
