// An open POSIX file.
#pragma once

#include <filesystem>
#include <string_view>

namespace treadle {

// Throws "cannot <action> <path>: <what errno says>".
[[noreturn]] void fail_with_errno(std::string_view action, const std::filesystem::path& path);

class Descriptor {
 public:
  // `flags` are open(2)'s, and `action` is for the error message.
  Descriptor(const std::filesystem::path& path, int flags, std::string_view action);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  // Writes every byte, or returns false with errno set.
  [[nodiscard]] bool write(std::string_view bytes) const;

 private:
  int number_;
};

}  // namespace treadle
