// metrics.jsonl: a run's history on disk, one JSON object a step.
#pragma once

#include "core/descriptor.h"
#include "core/input_file.h"
#include "report/history.h"

namespace treadle {

// The keys are StepRecord's fields, with "val_loss", "val_bits_per_byte" and "sample" on the steps that have them.
// Numbers read back exactly, except that one that is not finite is written as null and read as NaN.
class MetricsLog {
 public:
  // Opens or creates the file and keeps its lines up to `last_step`: 0 for a new run, or the checkpoint's step.
  MetricsLog(const Path& path, int64_t last_step);

  // The kept lines and those appended since.
  const TrainingHistory& history() const { return history_; }

  // The line reaches the system at once, so a killed process loses none.
  void append(const StepOutcome& outcome);
  // Makes the lines survive a power cut. Call it before saving a checkpoint.
  void sync() const;

 private:
  Path path_;
  Descriptor file_;
  TrainingHistory history_;
};

}  // namespace treadle
