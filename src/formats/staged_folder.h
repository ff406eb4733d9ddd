// Writing several files so that a failure leaves none of them.
#pragma once

#include "core/input_file.h"

namespace treadle {

// A temporary folder for files that are bound for `destination`. Destruction removes whatever is still in it.
class StagedFolder {
 public:
  explicit StagedFolder(const Path& destination);
  ~StagedFolder();
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  const Path& path() const { return path_; }
  // Moves the files in. A destination that exists keeps its other files.
  void commit() const;

 private:
  Path destination_;
  Path path_;
};

}  // namespace treadle
