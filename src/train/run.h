// The training loop: steps, previews and checkpoints, until the run's length is reached or it is told to stop.
#pragma once

#include "chat/chat_format.h"
#include "core/stopwatch.h"
#include "report/metrics_log.h"
#include "train/preview.h"
#include "train/run_folder.h"

namespace treadle {

struct RunResult {
  bool finished = false;  // Or else stopped early, and saved.
  Progress progress;
  std::optional<double> loss;  // Of the last step.
  std::optional<ValidationRecord> validation;
};

class TrainingRun {
 public:
  // Checks the memory, and writes nothing. All that it is given must outlive it.
  TrainingRun(Backend& backend, const Recipe& recipe, const TrainingData& data, RunFolder& folder, Display& display,
              double peak_operations);

  // One of these comes first. What `weights` lacks starts fresh.
  void start(const Weights& weights);
  void resume(const Checkpoint& checkpoint);

  // Of the weights as they are, on all that is held out.
  std::optional<double> held_out_loss();

  // Stops early, and saves, once `interrupted` says so or after step `stop_after`. If the run diverges, it throws and
  // saves nothing more.
  RunResult train(const std::function<bool()>& interrupted, int64_t stop_after);
  bool is_complete() const { return share_done(progress_.step, progress_.seconds) == 1; }

 private:
  int64_t total_steps() const;  // Zero for a length in seconds.
  double share_done(int64_t steps, double seconds) const;
  std::vector<TokenBatch> passes_for(int64_t step) const;
  StepOutcome take_step();
  void require_healthy(int64_t step, double loss) const;
  bool preview_is_due(double share_before) const;
  void add_preview(StepOutcome& outcome);
  bool conclude(const std::function<bool()>& interrupted);
  TrainingProgress shown_progress() const;
  void write_report() const;
  bool save_is_due() const;
  void save_model();
  void save();
  void remark_on_overfitting() const;

  Backend& backend_;
  const Recipe& recipe_;
  const TrainingData& data_;
  RunFolder& folder_;
  Display& display_;
  double peak_operations_;

  std::optional<ChatFormat> chat_;  // If the data has conversations.
  Trainer trainer_;
  Preview preview_;
  std::unique_ptr<TrainingWindows> windows_;
  int64_t steps_per_epoch_;
  std::vector<Fact> facts_;
  std::optional<MetricsLog> metrics_;

  Progress progress_;
  double step_seconds_ = 0;     // Of the last step.
  double step_operations_ = 0;  // Likewise.
  Progress at_start_;           // Of this process.
  Stopwatch clock_;
  double previewed_at_ = 0;  // On the run's clock, as the next two.
  double preview_seconds_ = 0;
  double saved_at_ = 0;
  int64_t saved_step_ = 0;
};

}  // namespace treadle
