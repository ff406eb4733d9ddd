#include "core/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "core/descriptor.h"
#include "core/error.h"

namespace treadle {

MappedFile::MappedFile(const Path& path) {
  const Descriptor file(path, O_RDONLY | O_NONBLOCK, "read");  // Opening a pipe must not wait for a writer.
  struct stat status{};
  if (::fstat(file.number(), &status) != 0) fail_with_errno("read", path);
  require(S_ISREG(status.st_mode), "cannot read {}: it is {}, not a regular file", path.string(),
          S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
  size_ = status.st_size;
  if (size_ == 0) return;
  void* mapped = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (mapped == MAP_FAILED) fail_with_errno("map", path);
  data_ = static_cast<std::byte*>(mapped);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

void MappedFile::release(std::span<const std::byte> part) const {
  const size_t page = ::sysconf(_SC_PAGESIZE);
  const size_t offset = part.data() - data_;
  const size_t begin = (offset + page - 1) / page * page;
  const size_t end = (offset + part.size()) / page * page;
  if (begin < end) ::madvise(data_ + begin, end - begin, MADV_DONTNEED);
}

std::string read_file(const Path& path) {
  const Descriptor file(path, O_RDONLY, "read");
  std::string text;
  std::array<char, 1 << 16> block{};
  while (const ssize_t count = ::read(file.number(), block.data(), block.size())) {
    if (count > 0) {
      text.append(block.data(), count);
    } else if (errno != EINTR) {
      fail_with_errno("read", path);
    }
  }
  return text;
}

}  // namespace treadle
