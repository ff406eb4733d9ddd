// What a person watches while a model trains.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "report/history.h"
#include "report/screen.h"

namespace treadle {

// Where a run stands. Only the caller knows whether steps, epochs or time will end it.
struct TrainingProgress {
  double fraction = 0;  // From 0 to 1.
  double seconds_left = 0;
  double share_of_peak = 0;  // Of the device's arithmetic, from 0 to 1; 0 leaves it out.
};

// On a terminal, a live block is redrawn under the lines that scroll; elsewhere a plain line appears now and then.
// Calls that come too soon to be shown cost almost nothing. Any bytes may be passed as text.
class Display {
 public:
  explicit Display(std::unique_ptr<Screen> screen = standard_error_screen());
  ~Display();  // Calls finish().
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;

  void show_facts(std::span<const Fact> facts);
  void show_note(std::string_view text);

  // One line for work such as "Tokenizing". Whatever is shown next removes it.
  void show_phase(std::string_view label, double fraction);

  // Gives a resumed run its curve and its last epoch's loss.
  void recall(const TrainingHistory& history);
  void show_step(const StepOutcome& outcome, const TrainingProgress& progress);

  // Leaves the last step on the screen, so that other output can follow.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace treadle
