#include "core/machine.h"

#include <sched.h>

#include <algorithm>

#include "core/output_file.h"
#include "core/page_buffer.h"
#include "core/resource_limit.h"
#include "core/system_files.h"
#include "support/files.h"

namespace treadle::test {
namespace {

constexpr int64_t kBlock = 64 << 20;

TEST(Machine, DescribesItsProcessor) {
  EXPECT_FALSE(processor_name().empty());
  EXPECT_GE(level2_cache_bytes(), 64 << 10);
  EXPECT_GE(usable_cores(), 1);
}

TEST(Machine, ThePeakOutlastsTheMemory) {
  const int64_t before = resident_memory();
  {
    const PageBuffer block(2 * kBlock);
    std::fill_n(block.data(), block.size(), std::byte{1});
    EXPECT_GT(resident_memory(), before + kBlock);
  }
  EXPECT_LT(resident_memory(), before + kBlock);
  EXPECT_GT(peak_resident_memory(), before + kBlock);
}

#ifdef __linux__
TEST(Machine, CoresFollowTheAffinityMask) {
  cpu_set_t all;
  ASSERT_EQ(::sched_getaffinity(0, sizeof(all), &all), 0);
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  ASSERT_EQ(::sched_setaffinity(0, sizeof(one), &one), 0);
  EXPECT_EQ(usable_cores(), 1);
  ::sched_setaffinity(0, sizeof(all), &all);
}

TEST(Machine, AvailableMemoryIsWhatAResourceLimitLeaves) {
  for (const auto& [resource, key] : {std::pair{RLIMIT_AS, "VmSize"}, std::pair{RLIMIT_DATA, "VmData"}}) {
    const ResourceLimit limit(resource, 1024 * system_number("/proc/self/status", key).value() + 3 * kBlock);
    const PageBuffer block(kBlock);
    EXPECT_NEAR(available_memory(), 2 * kBlock, 1 << 20);
    EXPECT_THAT([] { return PageBuffer(available_memory() + kBlock); }, FailsWith("out of memory"));
  }
}
#endif

class ControlGroups : public testing::Test {
 protected:
  void put(const Path& name, std::string_view text) const {
    make_folder((root / name).parent_path());
    write_file(root / name, text);
  }

  ScratchFolder root;
};

TEST_F(ControlGroups, NoFilesMeanNoLimit) {
  EXPECT_EQ(cgroup_cores(root.path()), kUnlimited);
  EXPECT_EQ(cgroup_memory_room(root.path()), kUnlimited);
}

TEST_F(ControlGroups, Version2TakesTheTightestAncestor) {
  put("proc/self/cgroup", "0::/outer/inner\n");
  put("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  put("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  put("sys/fs/cgroup/outer/memory.max", "1000\n");
  put("sys/fs/cgroup/outer/memory.current", "700\n");
  put("sys/fs/cgroup/outer/memory.stat", "anon 400\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(cgroup_cores(root.path()), 2);
  EXPECT_EQ(cgroup_memory_room(root.path()), 600);
}

TEST_F(ControlGroups, Version1WorksWhereAContainerSeesOnlyItsOwnGroup) {
  put("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n3:memory:/docker/1f\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cores(root.path()), kUnlimited);
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(cgroup_cores(root.path()), 3);
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "700\n");
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n");
  EXPECT_EQ(cgroup_memory_room(root.path()), 500);
}

}  // namespace
}  // namespace treadle::test
