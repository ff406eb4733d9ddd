#include "backends/automatic.h"

#include <algorithm>
#include <array>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "backends/reference/reference_backend.h"
#include "backends/selftest/comparison.h"
#include "core/environment.h"
#include "core/output_file.h"
#include "core/random.h"

namespace treadle {
namespace {

bool any_exists(std::initializer_list<const char*> paths) {
  std::error_code unreadable;
  return std::ranges::any_of(paths, [&](const char* path) { return std::filesystem::exists(path, unreadable); });
}

bool has_nvidia_hardware() { return any_exists({"/dev/nvidiactl"}); }

// Vulkan's loader starts every driver that is installed, and a software one is slow to start. Linux shows whether there
// is any point: every GPU is reached through one of these.
bool may_have_gpu() {
#ifdef __linux__
  return has_nvidia_hardware() || any_exists({"/dev/dri", "/dev/dxg", "/dev/mali0", "/dev/kgsl-3d0"});
#else
  return true;
#endif
}

Path executable_path() {
#ifdef __APPLE__
  std::array<char, 4096> path{};
  uint32_t size = path.size();
  return _NSGetExecutablePath(path.data(), &size) == 0 ? path.data() : "";
#else
  return "/proc/self/exe";
#endif
}

// What a pass vouches for. A description names the driver and its version. None if this build cannot be told from
// others.
std::optional<std::string> check_subject(const Backend& gpu) {
  std::error_code no_size;
  std::error_code no_time;
  const uintmax_t size = file_size(executable_path(), no_size);
  const auto time = static_cast<int64_t>(last_write_time(executable_path(), no_time).time_since_epoch().count());
  if (no_size || no_time) return std::nullopt;
  return fmt::format("{}: {}; {}; build {}-{}\n", gpu.id(), gpu.description(), gpu.precision(), size, time);
}

Path pass_file(const std::string& subject) {
  return user_cache_folder() / "treadle" / "checked" / fmt::format("{:016x}", Random(0).stream(subject).bits(0));
}

void remember_pass(const std::string& subject) {
  try {
    make_folder(pass_file(subject).parent_path());
    write_file(pass_file(subject), subject);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next process checks again.
  }
}

void check_quickly(Backend& gpu) {
  const std::unique_ptr<Backend> reference = make_reference_backend();
  for (const cases::Case& test : cases::matching("")) {
    if (!std::ranges::contains(quick_check_cases(), test.name)) continue;
    const CaseReport report = compare(test, run(test, *reference), run(test, gpu), gpu.precision());
    require(report.passed(), "it differs from the CPU in {} ({}); `treadle selftest --device {}` shows more", test.name,
            report.worst, gpu.id());
  }
}

}  // namespace

std::vector<std::string> real_gpus(const GpuApi& api, const Remark& remark) {
  if (api.name == "vulkan" && !may_have_gpu()) return {};
  std::vector<std::string> ids;
  try {
    for (const gpu::Adapter& adapter : api.adapters_by_merit()) {
      if (adapter.kind != gpu::Adapter::kSoftware) ids.push_back(adapter.id);
    }
  } catch (const Error& error) {
    if (api.name == "cuda" && has_nvidia_hardware()) remark(fmt::format("warning: not using cuda: {}", error.what()));
  }
  return ids;
}

std::span<const std::string_view> quick_check_cases() {
  static constexpr auto kNames = std::to_array<std::string_view>({
      "transformer/aligned/shared_keys",
      "matmul/large/nt/392x208x216",
      "matmul/large/tn/392x208x216",
      "attention/sizes/2on1/128to128",
      "route/plain/softmax_renormalised/70+5x4of9",
      "scan/delta/1x128x128/2+34",
      "scan/general/1x64x64/state",
      "attention/paged_aligned_decoded/f16/6on1/8to8",
      "headwise_matmul/f32/t/103x2x64x7",
      "quantized/q4_k/1x768x130",
      "grouped_linear/mixture_layers/1+0x1of4/9x5",
      "short_convolution/9x35",
      "move_columns/1x7x100",
      "adamw/slices",
      "sample/ties",
  });
  return kNames;
}

std::unique_ptr<Backend> open_checked_gpu(const DeviceOptions& options, const Remark& remark) {
  std::unique_ptr<Backend> gpu = open_device(options);
  const std::optional<std::string> subject = check_subject(*gpu);
  std::error_code unreadable;
  if (subject && exists(pass_file(*subject), unreadable)) return gpu;

  remark(fmt::format("Checking {} against the CPU before its first use", gpu->id()));
  DeviceOptions unprofiled = options;
  unprofiled.profile = false;
  check_quickly(*open_device(unprofiled));  // Opened apart, so that the cases leave nothing in `gpu`.
  if (subject) remember_pass(*subject);
  return gpu;
}

}  // namespace treadle
