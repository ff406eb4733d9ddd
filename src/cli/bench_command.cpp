#include <fmt/format.h>

#include <algorithm>

#include "cli/bench_inference.h"
#include "cli/bench_training.h"
#include "cli/shared_flags.h"

namespace treadle {
namespace {

class BenchCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    flags.text("--config", "FILE", config_, "A config.json to measure with random weights, instead of -m");
    inference_.declare(flags);
    flags.toggle("--train", train_, "Measure training instead of inference");
    training_.declare(flags);
  }

  void run(Invocation& invocation) override {
    require(!model_.path || !config_, "give either -m or --config, not both");
    require(!train_ || model_.path || config_, "--train needs a model: give -m or --config");
    Model model;
    if (model_.path) model = model_.load();
    if (config_) model.architecture = read_architecture(*config_);
    if (model.architecture && (!train_ || training_.freezes_weights())) inference_.supply_weights(invocation, model);

    Backend& backend = !model.architecture ? invocation.backend()
                       : train_            ? training_.place(invocation, model)
                                           : inference_.place(invocation, model);
    const bool quantized = !train_ && std::ranges::any_of(model.weights, [](const auto& entry) {
      return is_quantized(entry.second.type.dtype);
    });
    // Training does not use the bandwidth, and measuring that takes more memory than a small model does.
    const DeviceLimits limits{
        quantized ? backend.measure_quantized_operations_per_second() : backend.measure_operations_per_second(),
        train_ ? 0 : backend.measure_bytes_per_second()};
    Results results;
    results.add("device", backend.id(), fmt::format("{}: {}", backend.id(), backend.description()))
        .add("precision", std::string(format_as(backend.precision())))
        .add("peak_gflops", 1e-9 * limits.operations_per_second);
    if (!train_) results.add("memory_gb_per_second", 1e-9 * limits.bytes_per_second);
    if (model.architecture) {
      results.add("model", model.architecture->summary());
      if (train_) {
        training_.run(invocation, limits, results);
      } else {
        inference_.run(invocation, model, limits, results);
      }
    }
    results.print(invocation.json);
  }

 private:
  ModelFlags model_;
  std::optional<Path> config_;
  bool train_ = false;
  InferenceBench inference_;
  TrainingBench training_;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace treadle
