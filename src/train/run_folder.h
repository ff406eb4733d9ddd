// The folder that a run writes. It is itself a model, and holds a checkpoint, the metrics and a report beside that.
#pragma once

#include <optional>

#include "core/descriptor.h"
#include "core/input_file.h"

namespace treadle {

// While it lives, no other process can train into the folder.
class RunFolder {
 public:
  // Makes the folder if need be, and then removes it again if nothing comes to be written in it.
  explicit RunFolder(Path path);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  const Path& path() const { return path_; }
  Path metrics() const { return path_ / "metrics.jsonl"; }
  Path report() const { return path_ / "report.html"; }

  // Removes an earlier run's files, and no others.
  void clear() const;

 private:
  Path path_;
  bool made_;
  std::optional<Descriptor> lock_;
};

inline Path checkpoint_folder(const Path& run) { return run / "checkpoint"; }
inline Path checkpoint_file(const Path& run) { return checkpoint_folder(run) / "state.safetensors"; }

}  // namespace treadle
