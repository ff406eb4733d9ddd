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
  flags.choice("--method", tuning_.method, "With --train: full, lora or state. Default: full");
  flags.integer("--lora-rank", tuning_.rank, {1, kHighestRank}, "With --method lora. Default: 16");
}

Backend& TrainingBench::place(Invocation& invocation, const Model& model) {
  Outline(*model.architecture).require_positions(seq_len_);
  start_ = std::make_shared<TuningStart>(model, tuning_);
  options_ = {batch_size_ * seq_len_, {optimizer_.value_or(OptimizerKind::kAdamW)}, recompute_};
  if (start_->frozen) options_.frozen = start_->frozen->weights;
  return invocation.place(*start_->architecture, {training_rehearsal(*start_->architecture, options_)});
}

void TrainingBench::run(Invocation& invocation, const DeviceLimits& limits, Results& results) const {
  constexpr double kLearningRate = 3e-4;
  const Architecture& architecture = *start_->architecture;
  const int64_t tokens = options_.pass_tokens;
  Trainer trainer(invocation.backend(), architecture, options_);
  const Random random(invocation.seed.value_or(0));
  trainer.parameters().start_from(start_->weights, random);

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
  results.add("optimizer", std::string(format_as(options_.optimizer.kind)))
      .add("tokens_per_second", static_cast<double>(tokens) / median(seconds))
      .add("peak_rss_mb", peak_resident_memory() >> 20);
  add_share(results, "training_share", operations / median(seconds), limits.operations_per_second, "arithmetic");
}

}  // namespace treadle
