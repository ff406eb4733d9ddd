#include "core/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "core/error.h"

namespace treadle {

OutputFile::OutputFile(Path path)
    : path_(std::move(path)),
      partial_(path_.string() + ".partial"),
      file_(partial_, O_WRONLY | O_CREAT | O_TRUNC, "write") {}

OutputFile::~OutputFile() {
  if (!committed_) ::unlink(partial_.c_str());
}

void OutputFile::write(std::string_view text) {
  if (!file_.write(text)) fail_with_errno("write", path_);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  write(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

void OutputFile::commit() {
  if (::fsync(file_.number()) != 0 || std::rename(partial_.c_str(), path_.c_str()) != 0) {
    fail_with_errno("write", path_);
  }
  committed_ = true;
  // The rename is durable once the folder is. Some file systems cannot sync a folder, so failure is no error.
  const Descriptor folder(std::filesystem::absolute(path_).parent_path(), O_RDONLY, "open");
  ::fsync(folder.number());
}

void write_file(const Path& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  require(!error, "cannot make the folder {}: {}", path.string(), error.message());
}

}  // namespace treadle
