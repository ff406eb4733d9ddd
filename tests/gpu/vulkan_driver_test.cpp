// The Vulkan driver on lavapipe, which tests/vulkan_layer makes look like other devices.
#include "backends/vulkan/vulkan_driver.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "backends/gpu/gpu_backend.h"
#include "backends/vulkan/runtime.h"
#include "core/output_file.h"
#include "engine/outcomes.h"
#include "gpu/chosen_device.h"
#include "ops/pointwise.h"
#include "ops/rms_norm.h"
#include "support/files.h"

namespace treadle::vulkan {
namespace {

using test::chosen_device;
using test::FailsWith;

constexpr int64_t kMebibyte = 1 << 20;

class Lavapipe : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_DEVICE("vulkan"); }
  void TearDown() override {
    for (const auto& [name, value] : saved_) value.empty() ? ::unsetenv(name) : ::setenv(name, value.c_str(), 1);
  }

  template <class T>
  void set(const char* name, const T& value) {
    saved_.try_emplace(name, text_variable({name}));
    ::setenv(name, fmt::to_string(value).c_str(), 1);
  }

  test::ScratchFolder scratch;

 private:
  std::map<const char*, std::string> saved_;
};

class DiscreteCard : public Lavapipe {
 protected:
  DiscreteCard() { set("PRETEND_DISCRETE", 1); }
};

constexpr int64_t kClearedByGroup = 4096;  // Bytes.

// Clears all but the last group's worth of `memory`.
gpu::Launch clearing(gpu::Driver& driver, const gpu::Memory& memory, double operations = 0) {
  const gpu::Signature* kernel = driver.find_kernel("clear");
  gpu::Launch launch{.kernel = kernel,
                     .words = std::vector<uint32_t>(kernel->words),
                     .groups = memory.bytes / kClearedByGroup - 1,
                     .operations = operations};
  const auto word = [&](const char* name) {
    return &launch.words[std::ranges::find(kernel->slots, name, &gpu::Slot::name)->word];
  };
  std::memcpy(word("y"), &memory.address, sizeof(memory.address));
  *word("last_group") = UINT32_MAX;
  return launch;
}

void fill_bytes(gpu::Driver& driver, const gpu::Memory& memory, int value) {
  driver.write(memory, 0, std::vector(memory.bytes, static_cast<std::byte>(value)));
}

int64_t count_bytes(gpu::Driver& driver, const gpu::Memory& memory, int value) {
  std::vector<std::byte> bytes(memory.bytes);
  driver.read(memory, 0, bytes);
  return std::ranges::count(bytes, static_cast<std::byte>(value));
}

TEST_F(Lavapipe, AValidationMessageEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fill_twice_without_a_barrier = [] {
    ::dup2(STDERR_FILENO, STDOUT_FILENO);  // The layer prints to the second, and the test reads the first.
    auto instance = std::make_unique<Instance>();
    PhysicalDevice device = describe_devices(*instance).front();
    Runtime runtime(std::move(instance), std::move(device), "vulkan");
    VkBuffer buffer = runtime.allocator.allocate(4).block->buffer.get();
    const Owned<VkCommandBuffer> commands = runtime.queue.begin_commands();
    for (int i = 0; i < 2; ++i) runtime.context.vk.vkCmdFillBuffer(commands.get(), buffer, 0, 4, i);
  };
  EXPECT_DEATH(fill_twice_without_a_barrier(), "WRITE.AFTER.WRITE");
}

TEST_F(Lavapipe, TheBaselineHasNoKernelThatNeedsAFeature) {
  for (const bool baseline : {false, true}) {
    set("TREADLE_VULKAN_BASELINE", baseline);
    const auto driver = open_driver(0);
    for (const Shader& shader : built_shaders()) {
      const gpu::Signature& kernel = shader.signature;
      EXPECT_EQ(driver->find_kernel(kernel.name) != nullptr, !baseline || kernel.needs.empty()) << kernel.name;
    }
  }
}

TEST_F(Lavapipe, ALongLaunchIsCutAndStillRunsEveryGroup) {
  set("PRETEND_GROUPS", 7);
  const auto driver = open_driver(0);
  const auto memory = driver->allocate(101 * kClearedByGroup);
  for (const double operations : {0.0, 1e11}) {
    const auto recording = driver->record({clearing(*driver, *memory, operations)});
    fill_bytes(*driver, *memory, 1);
    recording->run();
    EXPECT_EQ(count_bytes(*driver, *memory, 1), kClearedByGroup);
    fill_bytes(*driver, *memory, 1);
    EXPECT_THAT(recording->run_timed(), testing::ElementsAre(testing::AllOf(testing::Gt(0), testing::Lt(60))));
    EXPECT_EQ(count_bytes(*driver, *memory, 1), kClearedByGroup);
  }
}

TEST_F(Lavapipe, WritesAreOrderedWithRuns) {
  for (const int discrete : {0, 1}) {
    set("PRETEND_DISCRETE", discrete);
    const auto driver = open_driver(0);
    const auto memory = driver->allocate(65 * kClearedByGroup);
    const auto recording = driver->record({clearing(*driver, *memory)});
    for (int value = 1; value <= 20; ++value) {
      recording->run();
      fill_bytes(*driver, *memory, value);
    }
    EXPECT_EQ(count_bytes(*driver, *memory, 20), memory->bytes);
  }
}

// The validation layer fails a program that does not enable the portability subset, or writes a timestamp.
TEST_F(Lavapipe, ALayeredDriverWithoutTimestampsRunsAndProfiles) {
  set("PRETEND_PORTABILITY", 1);
  ASSERT_TRUE(describe_devices(Instance()).front().extensions.contains("VK_KHR_portability_subset"));
  const auto driver = open_driver(0);
  const auto memory = driver->allocate(2 * kClearedByGroup);
  EXPECT_THAT(driver->record({clearing(*driver, *memory)})->run_timed(), testing::ElementsAre(testing::Gt(0)));
}

TEST_F(Lavapipe, AMissingFeatureOrDeviceIsNamed) {
  EXPECT_THAT([] { open_driver(1); }, FailsWith("there is no vulkan:1"));
  set("PRETEND_NO_ADDRESSES", 1);
  EXPECT_THAT([] { open_driver(0); }, FailsWith("lacks bufferDeviceAddress"));
  EXPECT_THAT([] { list_adapters(); }, FailsWith("lacks bufferDeviceAddress"));
}

TEST_F(Lavapipe, ThePipelineCacheIsKeptAndMendedAndNeverNeeded) {
  const auto compile_a_kernel = [] {
    const auto driver = open_driver(0);
    const auto memory = driver->allocate(2 * kClearedByGroup);
    driver->record({clearing(*driver, *memory)})->run();
  };
  set("XDG_CACHE_HOME", scratch.path().string());
  compile_a_kernel();
  const Path file = *std::filesystem::directory_iterator(scratch / "treadle/vulkan");
  const std::string whole = read_file(file);
  const auto written = last_write_time(file);
  compile_a_kernel();
  EXPECT_TRUE(last_write_time(file) == written);

  for (const std::string& damaged :
       {std::string(), whole.substr(0, whole.size() - 1), std::string(whole.size(), 'x')}) {
    write_file(file, damaged);
    compile_a_kernel();
    EXPECT_EQ(read_file(file), whole);
  }
  set("XDG_CACHE_HOME", file.string());  // No folder can be made there.
  compile_a_kernel();
}

TEST_F(DiscreteCard, ThousandsOfTensorsShareAFewAllocationsAndGiveThemBack) {
  set("PRETEND_ALLOCATIONS", 4);
  const auto driver = open_driver(0);
  const int64_t at_first = driver->available_bytes();
  std::vector<std::shared_ptr<gpu::Memory>> tensors(5000);
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < tensors.size(); i += 1 + round) tensors[i] = driver->allocate(1 + (i + round) * 37 % 3000);
  }
  std::ranges::sort(tensors, {}, [](const auto& each) { return each->address; });
  for (size_t i = 1; i < tensors.size(); ++i) {
    ASSERT_EQ(tensors[i]->address % 256, 0);
    ASSERT_GE(tensors[i]->address, tensors[i - 1]->address + tensors[i - 1]->bytes);
  }
  // Freed neighbours join, so a large tensor fits where they were.
  const gpu::Address lowest = tensors.front()->address;
  for (const size_t first : {0, 1}) {
    for (size_t i = first; i + 1 < tensors.size(); i += 2) tensors[i].reset();
  }
  EXPECT_EQ(driver->allocate(4 * kMebibyte)->address, lowest);
  tensors.clear();
  EXPECT_EQ(driver->available_bytes(), at_first);
}

TEST_F(DiscreteCard, AnArenaSpansBuffers) {
  set("PRETEND_LARGEST_BUFFER", 16 * kMebibyte);
  const auto backend = make_gpu_backend(open_driver(0), Precision::kF32);
  // Five temporaries of 4 MiB are alive at the sum.
  const auto build = [](cases::Builder& builder) {
    Values norms = {builder.input({1024, 1024})};
    for (int i = 0; i < 5; ++i) norms.push_back(rms_norm(norms.back(), builder.input({1024}), 1e-5));
    builder.result(norms[5] + norms[4] + norms[3] + norms[2] + norms[1]);
  };
  const cases::Case test{"arena", build};
  EXPECT_TRUE(test::passes(compare(test, test::on_reference(test), run(test, *backend), Precision::kF32)));
  EXPECT_THAT([&] { backend->allocate(f32({5 * kMebibyte})); }, FailsWith("a buffer on vulkan:0 holds"));
}

TEST_F(DiscreteCard, TooLittleMemoryIsAnErrorThatLeavesItUsable) {
  for (const char* limit : {"PRETEND_BUDGET", "PRETEND_MEMORY"}) {
    set(limit, 10 * kMebibyte);
    const auto driver = open_driver(0);
    auto first = driver->allocate(6 * kMebibyte);
    EXPECT_THAT([&] { driver->allocate(6 * kMebibyte); }, FailsWith("vulkan:0 has too little memory: 6.3 MB more"));
    first.reset();
    EXPECT_EQ(count_bytes(*driver, *driver->allocate(6 * kMebibyte), 0), 6 * kMebibyte);
    set(limit, 1000 * kMebibyte);
  }
}

TEST_F(DiscreteCard, OnceLostItStaysLost) {
  const Path sign = scratch / "lost";
  set("PRETEND_LOST_ONCE", sign.string());
  const auto driver = open_driver(0);
  const auto memory = driver->allocate(4);
  write_file(sign, "");
  driver->allocate(4);  // Freeing it meets the loss, and cannot throw.
  remove(sign);
  EXPECT_THAT([&] { count_bytes(*driver, *memory, 0); }, FailsWith("vulkan:0 was lost"));
}

}  // namespace
}  // namespace treadle::vulkan
