#include "train/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "core/error.h"
#include "core/output_file.h"

namespace treadle {

RunFolder::RunFolder(Path path) : path_(std::move(path)), made_(!exists(path_)) {
  make_folder(path_);
  lock_.emplace(path_, O_RDONLY | O_DIRECTORY, "open");
  // Any other failure means a file system without locks, which is no reason not to train.
  const bool held = ::flock(lock_->number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  require(!held, "another process is training into {}; wait for it, or choose another folder", path_.string());
}

RunFolder::~RunFolder() {
  if (made_) ::rmdir(path_.c_str());  // Fails unless it is empty.
}

void RunFolder::clear() const {
  for (const Path& file : {checkpoint_file(path_), metrics(), report()}) remove(file);
  for (const char* name :
       {"config.json", "generation_config.json", "model.safetensors", "model.safetensors.index.json"}) {
    remove(path_ / name);
  }
}

}  // namespace treadle
