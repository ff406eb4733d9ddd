// The parts of the Vulkan driver that need no device.
#include <gmock/gmock.h>

#include <algorithm>

#include "backends/vulkan/physical_device.h"
#include "backends/vulkan/submissions.h"

namespace treadle::vulkan {
namespace {

TEST(Shaders, PortableOnesFitEveryDevicesSharedMemory) {
  for (const Shader& shader : built_shaders()) {
    for (const uint32_t lanes : {4, 8, 16, 32, 64}) {
      const int64_t bytes = shared_bytes(shader, {lanes});
      if (!shader.signature.needs.empty()) continue;
      EXPECT_LE(bytes, kPortableSharedBytes) << shader.signature.name << " with " << lanes << " lanes";
    }
  }
}

// Its one shared array has a float for each subgroup.
TEST(Shaders, SharedMemoryFollowsTheSpecialisation) {
  const auto norm = std::ranges::find(built_shaders(), "rms_norm", [](auto& each) { return each.signature.name; });
  ASSERT_NE(norm, built_shaders().end());
  EXPECT_GT(shared_bytes(*norm, {16}), 0);
  EXPECT_EQ(shared_bytes(*norm, {4}), 4 * shared_bytes(*norm, {16}));
}

std::vector<std::vector<Part>> cut(const std::vector<gpu::Launch>& launches) {
  return cut_into_submissions(launches, gpu::Adapter::kDiscrete, 8);
}

TEST(Submissions, ADecodingStepIsOne) {
  EXPECT_EQ(cut({500, {.groups = 100, .operations = 2e6, .bytes = 2e6}}).size(), 1);
  EXPECT_TRUE(cut({}).empty());
}

TEST(Submissions, EachIsShortAndEveryGroupRunsOnceInOrder) {
  const std::vector<gpu::Launch> launches = {{.groups = 3, .operations = 1e9},
                                             {.groups = 100'003, .operations = 7e12},
                                             {.groups = 999, .operations = 2e11},
                                             {.groups = 999, .operations = 2e11}};
  size_t launch = 0;
  int64_t group = 0;
  for (const std::vector<Part>& parts : cut(launches)) {
    double operations = 0;
    for (const Part& part : parts) {
      ASSERT_EQ(std::pair(part.launch, part.first_group), std::pair(launch, group));
      operations += launches[launch].operations * part.groups / launches[launch].groups;
      group += part.groups;
      if (group == launches[launch].groups) std::tie(launch, group) = std::pair(launch + 1, 0);
    }
    EXPECT_LE(operations, 2.5e11);
  }
  EXPECT_EQ(launch, launches.size());
}

TEST(Submissions, GroupsThatRunSideBySideStayTogether) {
  EXPECT_EQ(cut({{.groups = 8, .operations = 1e15}}).size(), 1);
  EXPECT_EQ(cut({{.groups = 16, .bytes = 1e15}}).size(), 2);
}

}  // namespace
}  // namespace treadle::vulkan
