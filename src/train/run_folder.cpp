#include "train/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/output_file.h"
#include "models/hugging_face.h"
#include "models/peft.h"
#include "text/tokenizer_files.h"

namespace treadle {

RunFolder::RunFolder(Path path) : path_(std::move(path)), workplace_(path_), made_(!exists(path_)) {
  make_folder(path_);
  lock_.emplace(path_, O_RDONLY | O_DIRECTORY, "open");
  // Any other failure means a file system without locks, which is no reason not to train.
  const bool held = ::flock(lock_->number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  require(!held, "another process is training into {}; wait for it, or choose another folder", path_.string());
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  if (workplace_ != path_) remove_all(workplace_, ignored);
  if (made_) ::rmdir(path_.c_str());  // Fails unless it is empty.
}

void RunFolder::begin() {
  if (!exists(checkpoint_file(path_)) && !exists(path_ / kConfigFile) && !exists(path_ / kAdapterConfigFile)) return;
  workplace_ = path_ / ".replacement";
  remove_all(workplace_);  // A killed run's.
  make_folder(workplace_);
}

// A checkpoint counts from its state file and a model from its configuration. Those go first and come last, so a kill
// cannot leave a mixture of two runs that passes for one.
void RunFolder::publish() {
  if (workplace_ == path_) return;
  const Path aside = std::exchange(workplace_, path_);
  const std::array<Path, 3> marks = {checkpoint_file(""), kConfigFile, kAdapterConfigFile};
  for (const Path& name : marks) remove(path_ / name);
  for (const Path& stale : std::initializer_list<Path>{
           kGenerationConfigFile, kChatTemplateFile, kJsonTemplateFile, kToolTemplateFile, "model.safetensors",
           "model.safetensors.index.json", kAdapterWeightsFile, kTunedStateFile, probe_file("")}) {
    remove(path_ / stale);
  }
  make_folder(checkpoint_folder(path_));
  std::vector<Path> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(aside)) {
    const Path name = entry.path().lexically_relative(aside);
    if (entry.is_regular_file() && !std::ranges::contains(marks, name)) names.push_back(name);
  }
  std::ranges::copy_if(marks, std::back_inserter(names), [&](const Path& name) { return exists(aside / name); });
  for (const Path& name : names) rename(aside / name, path_ / name);
  remove_all(aside);
}

void require_checkpoint(const Path& run) {
  require(exists(checkpoint_file(run)), "there is nothing to resume in {}: {} does not exist", run.string(),
          checkpoint_file(run).string());
}

}  // namespace treadle
