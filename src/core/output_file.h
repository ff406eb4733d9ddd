// Writing files so that a kill, a power cut or a full disk leaves either the old contents or the new.
#pragma once

#include <span>
#include <string_view>

#include "core/descriptor.h"
#include "core/input_file.h"

namespace treadle {

// Writes to "<path>.partial". commit() renames that over `path`; destruction before then removes it.
class OutputFile {
 public:
  explicit OutputFile(Path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Not buffered: write large pieces.
  void write(std::string_view text);
  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  Path path_;
  Path partial_;
  Descriptor file_;
  bool committed_ = false;
};

void write_file(const Path& path, std::string_view text);

// Makes a folder and its parents.
void make_folder(const Path& path);

}  // namespace treadle
