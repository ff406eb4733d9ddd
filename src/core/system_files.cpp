#include "core/system_files.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <vector>

#include "core/input_file.h"

namespace treadle {
namespace {

std::optional<int64_t> leading_number(std::string_view text) {
  int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

// The folders of this process's groups and of all their ancestors. A container may mount only its own group, at the
// top, so some may not exist.
std::vector<Path> cgroup_folders(const Path& root, const std::string& controller) {
  std::vector<Path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "id:controller,controller:/group", with no controllers in version 2.
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (!controllers.empty() && !(',' + controllers + ',').contains(',' + controller + ',')) continue;
    folders.push_back(root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller));
    for (const Path& name : Path(group).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

// Rounds down: a thread beyond the quota is throttled, and the others wait for it.
int64_t cores_within(std::optional<int64_t> quota, std::optional<int64_t> period) {
  return quota && period && *quota > 0 && *period > 0 ? *quota / *period : kUnlimited;
}

struct MemoryFiles {
  std::string_view limit;
  std::string_view usage;
  std::string_view statistic_prefix;
};

int64_t memory_room(const Path& folder, const MemoryFiles& files) {
  const std::optional<int64_t> limit = system_number(folder / files.limit);
  if (!limit) return kUnlimited;
  // The usage counts cached files, which the kernel drops before it refuses memory.
  int64_t used = system_number(folder / files.usage).value_or(0);
  for (const char* cache : {"active_file", "inactive_file"}) {
    used -= system_number(folder / "memory.stat", std::string(files.statistic_prefix) + cache).value_or(0);
  }
  return *limit - std::max<int64_t>(0, used);
}

}  // namespace

std::optional<std::string> system_text(const Path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (key.empty()) return line;
    const size_t value = line.find_first_not_of(" \t:", key.size());
    if (line.starts_with(key) && value > key.size() && value != std::string::npos) return line.substr(value);
  }
  return std::nullopt;
}

std::optional<int64_t> system_number(const Path& path, std::string_view key) {
  return leading_number(system_text(path, key).value_or(""));
}

int64_t cgroup_cores(const Path& root) {
  int64_t cores = kUnlimited;
  for (const Path& folder : cgroup_folders(root, "cpu")) {
    const std::string both = system_text(folder / "cpu.max").value_or("");  // "150000 100000" or "max 100000"
    cores = std::min(
        {cores, cores_within(leading_number(both), leading_number(both.substr(both.find(' ') + 1))),
         cores_within(system_number(folder / "cpu.cfs_quota_us"), system_number(folder / "cpu.cfs_period_us"))});
  }
  return cores;
}

int64_t cgroup_memory_room(const Path& root) {
  constexpr MemoryFiles kVersion1 = {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
  constexpr MemoryFiles kVersion2 = {"memory.max", "memory.current", ""};
  int64_t room = kUnlimited;
  for (const Path& folder : cgroup_folders(root, "memory")) {
    room = std::min({room, memory_room(folder, kVersion1), memory_room(folder, kVersion2)});
  }
  return room;
}

}  // namespace treadle
