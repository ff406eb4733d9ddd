// What a training run has measured so far. Steps count from 1, losses are in nats per token.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace treadle {

// How evenly one step's tokens were spread over the experts.
struct ExpertLoad {
  double busiest = 0;  // The most tokens that any expert had, over an even share of its layer's.
  int64_t idle = 0;    // Experts that had none, in all layers.

  bool operator==(const ExpertLoad&) const = default;
};

struct StepRecord {
  int64_t step = 0;
  int64_t epoch = 0;  // The pass over the data that this step belongs to, from 1.
  double loss = 0;
  double lr = 0;
  double grad_norm = 0;
  double tokens_per_second = 0;
  int64_t tokens = 0;  // Since the run began, this step included.
  double seconds = 0;  // Likewise.
  std::optional<ExpertLoad> experts;

  bool operator==(const StepRecord&) const = default;
};

struct ValidationRecord {
  int64_t step = 0;
  double loss = 0;
  double bits_per_byte = 0;

  bool operator==(const ValidationRecord&) const = default;
};

struct SampleRecord {
  int64_t step = 0;
  std::string text;

  bool operator==(const SampleRecord&) const = default;
};

// All that one step produced.
struct StepOutcome {
  StepRecord record;
  std::optional<ValidationRecord> validation;
  std::optional<SampleRecord> sample;
};

// Each list is in the order of its steps.
struct TrainingHistory {
  std::vector<StepRecord> steps;
  std::vector<ValidationRecord> validations;
  std::vector<SampleRecord> samples;

  void add(const StepOutcome& outcome) {
    steps.push_back(outcome.record);
    if (outcome.validation) validations.push_back(*outcome.validation);
    if (outcome.sample) samples.push_back(*outcome.sample);
  }

  bool operator==(const TrainingHistory&) const = default;
};

// One line of a run's summary, such as {"Parameters", "1.2M"}.
struct Fact {
  std::string label;
  std::string value;
};

}  // namespace treadle
