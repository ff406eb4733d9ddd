// Everything that decides a run's result, with every default filled in. A checkpoint holds it.
#pragma once

#include "core/json.h"
#include "data/sources.h"
#include "train/schedule.h"
#include "train/trainer.h"

namespace treadle {

// What ends a run. Exactly one is positive.
struct Length {
  int64_t steps = 0;
  double epochs = 0;
  double seconds = 0;

  bool is_set() const { return steps > 0 || epochs > 0 || seconds > 0; }
  bool operator==(const Length&) const = default;
};

struct Settings {
  SourceOptions data;
  std::vector<Path> valid;  // If empty, the last `held_out` tokens of the data.
  int64_t held_out = 0;
  uint64_t fingerprint = 0;  // Of the data's tokens.

  Length length;
  int64_t seq_len = 0;
  int64_t batch_size = 0;  // Windows in a pass.
  int64_t accumulate = 1;  // Passes in a step.
  bool shuffle = true;
  uint64_t seed = 0;

  OptimizerOptions optimizer;
  Schedule schedule;
  Precision precision = Precision::kF32;
  std::optional<Recompute> recompute;
  int64_t save_every = 0;  // Steps; zero to save by the clock.

  int64_t pass_tokens() const { return batch_size * seq_len; }
};

// How far a run has come. The step alone says which data comes next.
struct Progress {
  int64_t step = 0;
  int64_t tokens = 0;
  double seconds = 0;
};

Json to_json(const Settings& settings, const Progress& progress);
// `origin` names the file in errors.
std::pair<Settings, Progress> settings_from_json(const Json& json, std::string_view origin);

}  // namespace treadle
