// Reading Linux's /proc and /sys, where any file may be absent.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace treadle {

inline constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

// What follows `key` and its separator on the first line that starts with them. With no key, the first line.
std::optional<std::string> system_text(const std::filesystem::path& path, std::string_view key = {});
// The number that this text starts with.
std::optional<int64_t> system_number(const std::filesystem::path& path, std::string_view key = {});

// The tightest limit of this process's control groups (version 1 or 2) and their ancestors, or kUnlimited.
// `root` is the folder that holds proc/ and sys/.
int64_t cgroup_cores(const std::filesystem::path& root);
int64_t cgroup_memory_room(const std::filesystem::path& root);

}  // namespace treadle
