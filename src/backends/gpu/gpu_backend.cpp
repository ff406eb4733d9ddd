#include "backends/gpu/gpu_backend.h"

#include <cstring>
#include <utility>

#include "backends/gpu/limits.h"
#include "backends/gpu/lowering/stored.h"
#include "backends/gpu/program.h"
#include "core/units.h"

namespace treadle {
namespace gpu {
namespace {

class GpuBackend final : public Backend {
 public:
  GpuBackend(std::unique_ptr<Driver> driver, Precision precision, bool profile)
      : device_(std::move(driver), precision, profile) {}

  std::string id() const override { return traits().id; }
  std::string description() const override { return traits().description; }
  Precision precision() const override { return device_.precision(); }
  int64_t available_bytes() const override { return device_.driver().available_bytes(); }
  bool uses_host_memory() const override { return false; }
  bool rounds_attention() const override {
    Driver& driver = device_.driver();
    return precision() != Precision::kF32 &&
           (driver.find_kernel("attention_mma") != nullptr || driver.find_kernel("attention_cooperative") != nullptr);
  }
  int64_t largest_tensor_bytes() const override { return traits().largest_allocation; }
  int64_t packed_bytes(const TensorType& weight) const override {
    if (weight.shape.size() < 2) return f32(weight.shape).bytes();
    return weight.rows() * stored_form(weight, precision()).row_bytes();
  }

  Tensor allocate(const TensorType& type) override {
    require(type.bytes() <= largest_tensor_bytes(),
            "one tensor, {}, takes {}, and a buffer on {} holds {}; use a smaller context or batch", format_as(type),
            format_bytes(type.bytes()), id(), format_bytes(largest_tensor_bytes()));
    return {device_.driver().allocate(type.bytes()), 0, type};
  }

  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) override {
    assert(std::ssize(bytes) <= tensor.type.bytes());
    if (bytes.empty()) return;
    Memory& memory = memory_of(tensor);
    device_.driver().write(memory, tensor.offset, bytes);
    if (tensor.type.dtype == DType::kI32 && tensor.offset == 0) {
      memory.written_integers.resize(tensor.type.size());
      std::memcpy(memory.written_integers.data(), bytes.data(), bytes.size());
    }
  }

  void read_bytes(const Tensor& tensor, std::span<std::byte> bytes) override {
    assert(std::ssize(bytes) <= tensor.type.bytes());
    if (bytes.empty()) return finish();
    device_.driver().read(memory_of(tensor), tensor.offset, bytes);
  }

  void finish() override { device_.driver().finish(); }

  std::unique_ptr<Program> compile(Graph graph) override { return compile_program(device_, std::move(graph)); }

  double measure_operations_per_second() override { return outside_profile(time_products); }
  double measure_bytes_per_second() override { return outside_profile(time_reading); }

  std::vector<KernelProfile> profile() const override {
    std::vector<KernelProfile> rows;
    rows.reserve(device_.profile().size());
    for (const auto& [kernel, row] : device_.profile()) rows.push_back(row);
    return rows;
  }

 private:
  const Traits& traits() const { return device_.driver().traits(); }

  double outside_profile(double (*measure)(Backend&)) {
    auto before = device_.profile();
    const double rate = measure(*this);
    device_.profile() = std::move(before);
    return rate;
  }

  Device device_;
};

}  // namespace
}  // namespace gpu

std::unique_ptr<Backend> make_gpu_backend(std::unique_ptr<gpu::Driver> driver, std::optional<Precision> precision,
                                          bool profile) {
  const gpu::Traits& traits = driver->traits();
  const Precision chosen = precision.value_or(traits.narrow);
  require(chosen == Precision::kF32 || chosen == traits.narrow, "{} has --precision f32 and {}, but not {}", traits.id,
          traits.narrow, chosen);
  return std::make_unique<gpu::GpuBackend>(std::move(driver), chosen, profile);
}

}  // namespace treadle
