// What the commands that train have in common: the folder, the device, the run and the closing words.
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "train/run.h"

namespace treadle {

// Catches interrupts from its construction on.
class TrainingJob {
 public:
  struct Options {
    std::optional<Path> output;
    int64_t stop_after = 0;
    bool dry_run = false;

    void declare(Flags& flags);
  };

  TrainingJob(Invocation& invocation, const Options& options);
  TrainingJob(const TrainingJob&) = delete;
  TrainingJob& operator=(const TrainingJob&) = delete;

  const Workshop& workshop() const { return workshop_; }
  // Throws unless a new run may be written, which starts from `model`.
  void require_new_run(const Model& model) const;
  // Also notes the precision in the recipe, for resuming.
  Backend& place(Recipe& recipe);
  // Of the device in use.
  double peak_operations();

  // For --dry-run. It places the recipe.
  void describe(Recipe& recipe, const DataSurvey& survey);
  // Trains, and prints the outcome.
  void finish(TrainingRun& run, const Recipe& recipe, const TrainingData& data, const RunFolder& folder,
              std::optional<double> loss_before = {});

 private:
  Invocation& invocation_;
  Options options_;
  Display display_;
  Workshop workshop_;
  std::map<const Backend*, double> peaks_;
};

// So that a run can be resumed from any folder.
void make_absolute(Settings& settings);

}  // namespace treadle
