#include "backends/cuda/cuda_driver.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cuda/chain.h"
#include "backends/cuda/compiled_kernels.h"
#include "backends/cuda/library_products.h"
#include "backends/cuda/recording.h"
#include "backends/cuda/staging.h"
#include "core/arithmetic.h"
#include "core/error.h"
#include "core/units.h"

namespace treadle::cuda {
namespace {

constexpr int kOldestMajorCapability = 8;

// What the driver tells of a GPU before it is opened.
struct Card {
  explicit Card(int index) {
    check(api().device_at(&device, index));
    std::array<char, 256> name{};
    check(api().device_name(name.data(), name.size(), device));
    size_t bytes = 0;
    check(api().device_memory(&bytes, device));
    adapter = {fmt::format("cuda:{}", index), name.data(),
               attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0 ? gpu::Adapter::kIntegrated : gpu::Adapter::kDiscrete,
               static_cast<int64_t>(bytes)};
  }

  static int count() {
    int devices = 0;
    check(api().device_count(&devices));
    return devices;
  }

  static void check(CUresult result) {
    if (result != CUDA_SUCCESS) fail("NVIDIA's driver failed to describe its GPUs: {}", api().describe(result));
  }

  int attribute(CUdevice_attribute which) const {
    int value = 0;
    check(api().device_attribute(&value, which, device));
    return value;
  }

  gpu::Traits traits() const {
    const int major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    const int minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    require(major >= kOldestMajorCapability,
            "{} ({}) has compute capability {}.{}, and the CUDA backend needs {}.0 or later; try --device vulkan",
            adapter.id, adapter.name, major, minor, kOldestMajorCapability);
    return {.id = adapter.id,
            .description = fmt::format("{}, compute capability {}.{}, CUDA {}, {}", adapter.name, major, minor,
                                       format_version(api().version), describe_library()),
            .narrow = Precision::kBF16,
            .lanes = 32,
            .cores = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            .largest_allocation = int64_t{1} << 40};  // Only the size of its memory limits one.
  }

  CUdevice device = 0;
  gpu::Adapter adapter;
};

struct DeviceMemory final : gpu::Memory {
  ~DeviceMemory() override {
    if (address == 0) return;
    context->finish_quietly();
    api().free(address);
  }

  std::shared_ptr<const Context> context;
};

class CudaDriver final : public gpu::Driver {
 public:
  explicit CudaDriver(const Card& card)
      : traits_(card.traits()), context_(std::make_shared<Context>(card.device, traits_.id)), staging_(*context_) {
    auto kernels = std::make_unique<CompiledKernels>(*context_);
    kernels_ = kernels.get();
    launchers_.push_back(std::move(kernels));
    launchers_.push_back(make_library_products(*context_));
  }

  // The launchers' code may still be running.
  ~CudaDriver() override { context_->finish_quietly(); }

  const gpu::Traits& traits() const override { return traits_; }
  int64_t available_bytes() const override { return free_and_total_bytes().first; }

  const gpu::Signature* find_kernel(std::string_view name) override {
    Launcher* launcher = launcher_of(name);
    return launcher == nullptr ? nullptr : launcher->find_kernel(name);
  }

  std::shared_ptr<gpu::Memory> allocate(int64_t bytes) override {
    context_->make_current();
    auto memory = std::make_shared<DeviceMemory>();
    const int64_t whole_words = round_up(std::max<int64_t>(bytes, 1), 4);  // Kernels read nothing narrower.
    CUdeviceptr address = 0;
    const CUresult result = api().allocate(&address, whole_words);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
      const auto [free, total] = free_and_total_bytes();
      fail(
          "{} is out of memory: {} more is needed, and {} of its {} is free; use a smaller batch or context, or fewer "
          "--gpu-layers",
          traits_.id, format_bytes(bytes), format_bytes(free), format_bytes(total));
    }
    context_->check(result, "allocate memory");
    memory->context = context_;
    memory->address = address;
    memory->bytes = bytes;
    context_->check(api().fill(address, 0, whole_words, context_->stream()), "clear its memory");
    return memory;
  }

  void write(const gpu::Memory& memory, int64_t offset, std::span<const std::byte> bytes) override {
    context_->make_current();
    staging_.write(memory.address + offset, bytes);
  }

  void read(const gpu::Memory& memory, int64_t offset, std::span<std::byte> bytes) override {
    context_->make_current();
    // A kernel's fault shows here, since the copy waits for it.
    context_->check(api().copy_to_host(bytes.data(), memory.address + offset, bytes.size(), context_->stream()),
                    "finish its work");
    finish();
  }

  void finish() override { context_->finish(); }

  std::unique_ptr<gpu::Recording> record(std::vector<gpu::Launch> launches) override {
    context_->make_current();
    if (can_chain(*kernels_, launches)) return record_chain(context_, *kernels_, std::move(launches));
    std::vector<Stage> stages;
    for (const gpu::Launch& launch : launches) {
      if (stages.empty() || launch.after_barrier) stages.emplace_back();
      stages.back().push_back(launcher_of(launch.kernel->name)->prepare(launch));
    }
    return record_stages(context_, std::move(stages));
  }

 private:
  Launcher* launcher_of(std::string_view kernel) {
    context_->make_current();
    for (const auto& launcher : launchers_) {
      if (launcher->find_kernel(kernel) != nullptr) return launcher.get();
    }
    return nullptr;
  }

  std::pair<int64_t, int64_t> free_and_total_bytes() const {
    context_->make_current();
    size_t free = 0;
    size_t total = 0;
    context_->check(api().memory_info(&free, &total), "measure its memory");
    return {free, total};
  }

  gpu::Traits traits_;
  std::shared_ptr<const Context> context_;
  Staging staging_;
  std::vector<std::unique_ptr<Launcher>> launchers_;
  CompiledKernels* kernels_;  // One of those.
};

}  // namespace

std::vector<gpu::Adapter> list_adapters() {
  std::vector<gpu::Adapter> adapters(Card::count());
  for (int index = 0; gpu::Adapter& adapter : adapters) adapter = Card(index++).adapter;
  return adapters;
}

std::unique_ptr<gpu::Driver> open_driver(int index) {
  const int count = Card::count();
  require(index >= 0 && index < count, "there is no cuda:{}; NVIDIA's driver sees {} GPU{}, numbered from 0", index,
          count, count == 1 ? "" : "s");
  return std::make_unique<CudaDriver>(Card(index));
}

}  // namespace treadle::cuda
