// The rules that fill in what the user left out, from the amount of data and of time. docs/training.md explains them.
#pragma once

#include "train/settings.h"

namespace treadle {

// How large a run is. Estimates, good to a factor of two.
struct RunSize {
  double parameters = 0;
  double tokens = 0;  // Trained on, over all epochs.
};

struct Budget {
  Length length;
  double data_tokens = 0;
  double peak_operations = 0;  // The device's, a second. Only a length in seconds needs it.
  double parameters = 0;       // Zero to choose.
  double step_tokens = 0;      // Zero to choose.
};

// For a run that was given no length.
Length default_length(const Budget& budget);
RunSize default_size(const Budget& budget);

int64_t default_vocab_size(const RunSize& size);
int64_t default_seq_len(const RunSize& size);
int64_t default_step_tokens(const RunSize& size);
double default_learning_rate(const RunSize& size, OptimizerKind optimizer, bool pretrained);
double default_muon_momentum(double steps);
// How many of the data's last tokens are kept for validation. Zero where there are too few to spare any.
int64_t default_held_out(const RunSize& size, int64_t data_tokens);

}  // namespace treadle
