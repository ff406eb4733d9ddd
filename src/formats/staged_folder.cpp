#include "formats/staged_folder.h"

#include <unistd.h>

#include <vector>

#include "core/error.h"
#include "core/output_file.h"

namespace treadle {

namespace fs = std::filesystem;

StagedFolder::StagedFolder(const Path& destination) : destination_(fs::weakly_canonical(fs::absolute(destination))) {
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  const bool exists = fs::exists(destination_);
  require(!exists || fs::is_directory(destination_), "cannot write into {}: it is not a folder", destination.string());
  // Either way it is on the destination's file system, so that moving is renaming.
  path_ = (exists ? destination_ : destination_.parent_path()) / (".partial-" + std::to_string(::getpid()));
  make_folder(path_);
}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void StagedFolder::commit() const {
  if (!fs::exists(destination_)) return fs::rename(path_, destination_);
  const std::vector<Path> files(fs::directory_iterator(path_), {});
  for (const Path& file : files) fs::rename(file, destination_ / file.filename());
}

}  // namespace treadle
