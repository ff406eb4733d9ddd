#include "core/machine.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/sysctl.h>

#include <array>
#else
#include <sched.h>

#include <thread>

#include "core/system_files.h"
#endif

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace treadle {
namespace {

constexpr int64_t kKibibyte = 1024;
constexpr int64_t kUsualLevel2Bytes = 1024 * kKibibyte;

std::string architecture_name() {
  utsname system{};
  ::uname(&system);
  return system.machine;
}

}  // namespace

#ifdef __APPLE__

namespace {

// Narrower values fill the low bytes, as every Mac is little-endian.
std::optional<int64_t> sysctl_number(const char* name) {
  int64_t value = 0;
  size_t size = sizeof(value);
  if (::sysctlbyname(name, &value, &size, nullptr, 0) != 0) return std::nullopt;
  return value;
}

mach_task_basic_info task_memory() {
  mach_task_basic_info info{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  ::task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return info;
}

}  // namespace

int usable_cores() { return static_cast<int>(sysctl_number("hw.activecpu").value_or(1)); }

int64_t available_memory() {
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  ::host_statistics64(::mach_host_self(), HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count);
  return (int64_t{pages.free_count} + pages.inactive_count + pages.purgeable_count) * ::sysconf(_SC_PAGESIZE);
}

int64_t resident_memory() { return static_cast<int64_t>(task_memory().resident_size); }
int64_t peak_resident_memory() { return static_cast<int64_t>(task_memory().resident_size_max); }

std::string processor_name() {
  std::array<char, 256> name{};
  size_t size = name.size();
  if (::sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0) != 0) return architecture_name();
  return name.data();
}

// On Apple's own processors a cluster of cores shares the cache.
int64_t level2_cache_bytes() {
  const std::optional<int64_t> shared = sysctl_number("hw.perflevel0.l2cachesize");
  if (!shared) return sysctl_number("hw.l2cachesize").value_or(kUsualLevel2Bytes);
  return *shared / sysctl_number("hw.perflevel0.cpusperl2").value_or(1);
}

#else

namespace {

int64_t status_bytes(std::string_view key) { return system_number("/proc/self/status", key).value_or(0) * kKibibyte; }

// What a resource limit leaves, given the key in /proc/self/status that counts against it.
int64_t room_under(decltype(RLIMIT_AS) resource, std::string_view used_key) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, kUnlimited)) - status_bytes(used_key);
}

}  // namespace

int usable_cores() {
  cpu_set_t mask;  // Too small beyond 1,024 cores, where the call fails.
  const bool masked = ::sched_getaffinity(0, sizeof(mask), &mask) == 0;
  const int64_t allowed = masked ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  return static_cast<int>(std::max<int64_t>(1, std::min(allowed, cgroup_cores("/"))));
}

int64_t available_memory() {
  const std::optional<int64_t> free_kibibytes = system_number("/proc/meminfo", "MemAvailable");
  const int64_t room = std::min({free_kibibytes ? *free_kibibytes * kKibibyte : kUnlimited, cgroup_memory_room("/"),
                                 room_under(RLIMIT_AS, "VmSize"), room_under(RLIMIT_DATA, "VmData")});
  return std::max<int64_t>(0, room);
}

int64_t resident_memory() { return status_bytes("VmRSS"); }

// Unlike getrusage's figure, this one does not inherit the peak of the program that started us.
int64_t peak_resident_memory() { return status_bytes("VmHWM"); }

std::string processor_name() { return system_text("/proc/cpuinfo", "model name").value_or(architecture_name()); }

int64_t level2_cache_bytes() {
  // Indices 0 and 1 are the level 1 data and instruction caches. The file reads like "1024K".
  const std::optional<int64_t> kibibytes = system_number("/sys/devices/system/cpu/cpu0/cache/index2/size");
  return kibibytes ? *kibibytes * kKibibyte : kUsualLevel2Bytes;
}

#endif

void return_freed_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace treadle
