#include "train/defaults.h"

#include <algorithm>
#include <cmath>

namespace treadle {
namespace {

constexpr double kOperationsPerParameter = 6;  // For one token, forward and backward.
constexpr double kSmallestModel = 5e4;
// Repeated text is worth about as much as new text for four epochs (Muennighoff et al., 2023).
constexpr double kUsefulEpochs = 4;
constexpr double kLongestDefaultSeconds = 30 * 60;

int64_t nearest_power_of_two(double value, int64_t lowest, int64_t highest) {
  return std::llround(
      std::clamp(std::exp2(std::round(std::log2(value))), static_cast<double>(lowest), static_cast<double>(highest)));
}

double operations_in(double seconds, const Budget& budget) {
  constexpr double kUsualShareOfPeak = 0.4;
  constexpr double kUnmeasuredPeak = 1e9;
  return seconds * kUsualShareOfPeak * std::max(budget.peak_operations, kUnmeasuredPeak);
}

// The ratio of tokens to parameters that gives the lowest loss for the arithmetic. Large runs want 20 (Hoffmann et al.,
// 2022), and short ones fewer.
double tokens_per_parameter(double operations) { return std::clamp(5 * std::pow(operations / 5e12, 0.15), 3.0, 20.0); }

// With time to spare a larger model beats more epochs, until it is large enough to learn the data by heart.
double within_data(double parameters, const Budget& budget) {
  return std::max(kSmallestModel, std::min(parameters, 4 * budget.data_tokens));
}

}  // namespace

Length default_length(const Budget& budget) {
  Budget by_epochs = budget;
  by_epochs.length = {.epochs = kUsefulEpochs};
  const RunSize size = default_size(by_epochs);
  const bool quick =
      kOperationsPerParameter * size.parameters * size.tokens <= operations_in(kLongestDefaultSeconds, budget);
  return quick ? by_epochs.length : Length{.seconds = kLongestDefaultSeconds};
}

RunSize default_size(const Budget& budget) {
  RunSize size{.parameters = budget.parameters};
  if (budget.length.seconds > 0) {
    const double product = operations_in(budget.length.seconds, budget) / kOperationsPerParameter;
    const double tokens = std::min(std::sqrt(product * tokens_per_parameter(product * kOperationsPerParameter)),
                                   kUsefulEpochs * budget.data_tokens);
    if (size.parameters == 0) size.parameters = within_data(product / tokens, budget);
    size.tokens = product / size.parameters;
    return size;
  }
  const auto steps = static_cast<double>(budget.length.steps);
  // The default batch is about the square root of the run's tokens, and so about the number of its steps.
  const double step_tokens =
      budget.step_tokens > 0 ? budget.step_tokens : static_cast<double>(default_step_tokens({.tokens = steps * steps}));
  size.tokens = steps > 0 ? steps * step_tokens : budget.length.epochs * budget.data_tokens;
  const double ratio = tokens_per_parameter(size.tokens * size.tokens);
  if (size.parameters == 0) size.parameters = within_data(size.tokens / ratio, budget);
  return size;
}

int64_t default_vocab_size(const RunSize& size) {
  return nearest_power_of_two(2 * std::sqrt(size.parameters), 512, 32768);
}

int64_t default_seq_len(const RunSize& size) {
  return nearest_power_of_two(1.6 * std::cbrt(size.parameters), 64, 2048);
}

int64_t default_step_tokens(const RunSize& size) {
  return nearest_power_of_two(1.6 * std::sqrt(size.tokens), 512, 1 << 19);
}

double default_learning_rate(const RunSize& size, OptimizerKind optimizer, bool pretrained) {
  const double smallness = std::cbrt(5e5 / std::max(size.parameters, 2e5));
  const double fresh =
      optimizer == OptimizerKind::kSgd ? 0.1 : (optimizer == OptimizerKind::kMuon ? 1e-2 : 4e-3) * smallness;
  return pretrained ? fresh / 10 : fresh;  // The full rate would wash out what a model knows.
}

// A short run moves too fast for old gradients to be worth much.
double default_muon_momentum(double steps) { return std::clamp(1 - 5 / std::sqrt(steps), 0.8, 0.95); }

int64_t default_held_out(const RunSize& size, int64_t data_tokens) {
  constexpr double kValidationOperations = 5e11;  // A few seconds on a laptop.
  const int64_t quick = std::llround(std::clamp(kValidationOperations / (2 * size.parameters), 8192.0, 262144.0));
  return data_tokens < 20 ? 0 : std::min(data_tokens / 10, quick);
}

}  // namespace treadle
