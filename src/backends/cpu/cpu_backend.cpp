#include "backends/cpu/cpu_backend.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cassert>
#include <utility>

#include "backends/cpu/program.h"
#include "core/machine.h"
#include "core/stopwatch.h"

namespace treadle {
namespace cpu {
namespace {

// The best rate over some runs: a limit is what the machine does when nothing disturbs it.
double best_rate(int runs, const std::function<double()>& work) {
  double best = 0;
  for (int run = 0; run < runs; ++run) {
    const Stopwatch stopwatch;
    const double amount = work();
    best = std::max(best, amount / stopwatch.seconds());
  }
  return best;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Simd& simd, const DeviceOptions& options)
      : device_(simd, options.precision, options.threads > 0 ? options.threads : usable_cores(), options.profile) {}

  std::string id() const override { return "cpu"; }
  std::string description() const override {
    const int threads = device_.team.size();
    return fmt::format("{}, {} thread{}, {}", processor_name(), threads, threads == 1 ? "" : "s", device_.simd.name);
  }
  Precision precision() const override { return device_.precision; }
  int64_t available_bytes() const override { return available_memory(); }
  int64_t packed_bytes(const TensorType& weight) const override {
    if (!is_quantized(weight.dtype) || !device_.keeps_codes)
      return weight.size() * (precision() == Precision::kF32 ? 4 : 2);
    return weight.rows() * device_.products.coded_form(weight).line_bytes();
  }

  Tensor allocate(const TensorType& type) override { return {std::make_shared<CpuBuffer>(type.bytes()), 0, type}; }

  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) override {
    assert(std::ssize(bytes) <= tensor.type.bytes());
    std::ranges::copy(bytes, address(tensor));
  }

  void read_bytes(const Tensor& tensor, std::span<std::byte> bytes) override {
    assert(std::ssize(bytes) <= tensor.type.bytes());
    std::copy_n(address(tensor), bytes.size(), bytes.data());
  }

  std::unique_ptr<Program> compile(Graph graph) override { return compile_program(device_, std::move(graph)); }

  double measure_operations_per_second() override { return peak_of(device_.simd.at(device_.precision).spin); }
  double measure_quantized_operations_per_second() override {
    return device_.keeps_codes ? peak_of(device_.simd.spin_bytes) : measure_operations_per_second();
  }

  double measure_bytes_per_second() override {
    constexpr int64_t kPartBytes = 4 << 20;
    constexpr int64_t kHalfFloats = kPartBytes / 2 / sizeof(float);
    // Well beyond the last cache, if memory allows.
    const int64_t parts = std::clamp<int64_t>(available_memory() / 4 / kPartBytes, 1, 128 + 4 * device_.team.size());
    const PageBuffer memory(parts * kPartBytes);
    const auto part = [&](int64_t index) { return reinterpret_cast<float*>(memory.data() + index * kPartBytes); };
    device_.team.run(parts, [&](int64_t index, int /*worker*/) { std::fill_n(part(index), 2 * kHalfFloats, 1.0F); });
    return best_rate(5, [&] {
      device_.team.run(parts, [&](int64_t index, int /*worker*/) {
        device_.simd.dot(part(index), part(index) + kHalfFloats, kHalfFloats);
      });
      return static_cast<double>(memory.size());
    });
  }

  std::vector<KernelProfile> profile() const override {
    std::vector<KernelProfile> rows;
    rows.reserve(device_.profile.size());
    for (const auto& [kernel, row] : device_.profile) rows.push_back(row);
    return rows;
  }

 private:
  double peak_of(double (*spin)(int64_t)) {
    constexpr int64_t kRepeats = 50'000;  // About a tenth of a millisecond.
    const int64_t tasks = int64_t{32} * device_.team.size();
    // About 0.2 s in all: the system can take tens of milliseconds to spread new threads over the cores.
    return best_rate(64, [&] {
      device_.team.run(tasks, [&](int64_t /*task*/, int /*worker*/) { spin(kRepeats); });
      return spin(1) * static_cast<double>(kRepeats * tasks);
    });
  }

  Device device_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const DeviceOptions& options) {
  require(options.precision != Precision::kF16, "the cpu device has --precision f32, bf16 and int16, but not f16");
  for (const cpu::Simd& simd : cpu::supported_simd()) {
    if (options.instruction_set.empty() || options.instruction_set == simd.name) {
      return std::make_unique<cpu::CpuBackend>(simd, options);
    }
  }
  fail("this processor has no instruction set \"{}\"; it has {}", options.instruction_set,
       fmt::format("{}", fmt::join(cpu_instruction_sets(), ", ")));
}

std::vector<std::string> cpu_instruction_sets() {
  std::vector<std::string> names;
  for (const cpu::Simd& simd : cpu::supported_simd()) names.emplace_back(simd.name);
  return names;
}

}  // namespace treadle
