#include "cli/bench_training.h"

#include <fmt/format.h>

#include "cli/rehearsals.h"
#include "core/machine.h"
#include "core/stopwatch.h"
#include "models/outline.h"

namespace treadle {

void TrainingBench::declare(Flags& flags) {
  flags.integer("--batch-size", batch_size_, kPositive, "With --train: sequences in a step. Default: 4");
  flags.integer("--seq-len", seq_len_, kPositive, "With --train: tokens in a sequence. Default: 256");
  flags.integer("--steps", steps_, {1, 1 << 20}, "With --train: timed steps, of which the median counts. Default: 5");
  flags.choice("--optimizer", optimizer_, "With --train: adamw, muon or sgd. Default: adamw");
  flags.choice("--recompute", recompute_, "With --train: none, cheap or layers");
  flags.add({"--method", "NAME", "With --train: only full", Flag::Values::kOne,
             [](const std::string& name) { require(name == "full", "there is no --method \"{}\"; use full", name); }});
}

TrainerOptions TrainingBench::trainer_options() const {
  return {batch_size_ * seq_len_, {optimizer_.value_or(OptimizerKind::kAdamW)}, recompute_};
}

Backend& TrainingBench::place(Invocation& invocation, const Model& model) const {
  Outline(*model.architecture).require_positions(seq_len_);
  return invocation.place(*model.architecture, {training_rehearsal(*model.architecture, trainer_options())});
}

void TrainingBench::run(Invocation& invocation, const Model& model, const DeviceLimits& limits,
                        Results& results) const {
  constexpr double kLearningRate = 3e-4;
  const Architecture& architecture = *model.architecture;
  const TrainerOptions options = trainer_options();
  const int64_t tokens = options.pass_tokens;
  Trainer trainer(invocation.backend(), architecture, options);
  const Random random(invocation.seed.value_or(0));
  trainer.parameters().start_from(model.weights, random);

  std::vector<double> seconds;
  double operations = 0;
  for (int64_t step = 0; step <= steps_; ++step) {  // The first touches all the memory.
    show_progress(step == 0 ? "warming up" : fmt::format("step {} of {}", step, steps_));
    const Stopwatch stopwatch;
    TokenBatch batch{.lengths = std::vector(batch_size_, static_cast<int32_t>(seq_len_))};
    const auto draw = [&](int64_t index) {
      return static_cast<Token>(random.stream(step).below(architecture.vocab_size(), index));
    };
    for (int64_t i = 0; i < tokens; ++i) {
      batch.tokens.push_back(draw(i));
      batch.targets.push_back(draw(i + 1));
    }
    operations = trainer.step({&batch, 1}, step + 1, kLearningRate).operations;
    if (step > 0) seconds.push_back(stopwatch.seconds());
  }
  show_progress("");
  results.add("optimizer", std::string(format_as(options.optimizer.kind)))
      .add("tokens_per_second", static_cast<double>(tokens) / median(seconds))
      .add("peak_rss_mb", peak_resident_memory() >> 20);
  add_share(results, "training_share", operations / median(seconds), limits.operations_per_second, "arithmetic");
}

}  // namespace treadle
