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
  // Where files are written now.
  const Path& workplace() const { return workplace_; }
  Path metrics() const { return workplace_ / "metrics.jsonl"; }
  Path report() const { return workplace_ / "report.html"; }

  // For a new run. If the folder holds a model or a checkpoint, files are written aside until publish(), so that a
  // run that fails before its first save costs nothing.
  void begin();
  // Puts what was written aside in the place of the earlier run's files, and leaves all others.
  void publish();

 private:
  Path path_;
  Path workplace_;
  bool made_;
  std::optional<Descriptor> lock_;
};

// Throws unless `run` has a checkpoint.
void require_checkpoint(const Path& run);

inline Path checkpoint_folder(const Path& run) { return run / "checkpoint"; }
inline Path checkpoint_file(const Path& run) { return checkpoint_folder(run) / "state.safetensors"; }
inline Path probe_file(const Path& run) { return checkpoint_folder(run) / "probe.json"; }

}  // namespace treadle
