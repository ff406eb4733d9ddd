// Reading files. Every failure is an Error that names the path.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "core/host_tensor.h"

namespace treadle {

using Path = std::filesystem::path;

// A whole regular file, mapped read-only.
class MappedFile final : public HostMemory {
 public:
  explicit MappedFile(const Path& path);
  ~MappedFile() override;
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return {data_, size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }
  // Takes the pages inside `part` out of resident memory.
  void release(std::span<const std::byte> part) const override;

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// Also reads pipes, such as /dev/stdin.
std::string read_file(const Path& path);

}  // namespace treadle
