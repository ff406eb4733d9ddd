#include "cli/training_flags.h"

#include "cli/shared_flags.h"
#include "core/units.h"

namespace treadle {

void TrainingFlags::declare(Flags& flags, Use use) {
  const bool tunes = use == Use::kFinetuning;
  settings_.data.prefer_examples = tunes;
  if (tunes) settings_.optimizer = {.kind = OptimizerKind::kAdamW, .weight_decay = 0};
  constexpr Range<double> kBeta = {0, 0.999999};
  declare_data_flags(flags, settings_.data);
  flags.list("--valid", "PATH", settings_.valid, "Data to validate on. Default: a part of --data, a tenth at most");
  flags.integer("--steps", settings_.length.steps, kPositive, "Train for this many steps");
  flags.real("--epochs", settings_.length.epochs, {1e-9, 1e6}, "Or for this many passes over the data");
  flags.text("--time", "TIME", time_,
             tunes ? "Or for this long, such as 20m. Default: 3 epochs, or fewer of much data"
                   : "Or for this long, such as 30s or 2h. Default: 4 epochs, within 30m");
  flags.integer("--seq-len", settings_.seq_len, kPositive, "Tokens in a sequence");
  flags.integer("--batch-size", settings_.batch_size, kPositive, "Sequences in a pass");
  flags.integer("--accumulate", settings_.accumulate, {1, 1 << 20}, "Passes in a step");
  flags.toggle("--no-shuffle", in_order_, "Take the data in its order");
  flags.choice("--optimizer", optimizer_,
               tunes ? "adamw, muon or sgd. Default: adamw" : "muon, adamw or sgd. Default: muon");
  flags.real("--lr", settings_.schedule.peak, {1e-30, 1e30}, "The highest learning rate");
  flags.choice("--schedule", decay_, "wsd, linear, cosine or constant. Default: wsd");
  flags.integer("--warmup-steps", settings_.schedule.warmup_steps, kNotNegative, "Default: 2% of the run");
  flags.real("--weight-decay", settings_.optimizer.weight_decay, {0, 100},
             tunes ? "Of matrices and embeddings, with --method full. Default: 0"
                   : "Of matrices and embeddings. Default: 0.1, or 0 with SGD");
  flags.real("--momentum", settings_.optimizer.momentum, kBeta, "Of Muon and SGD. Default: 0.8 to 0.95, and 0.9");
  flags.real("--beta1", settings_.optimizer.beta1, kBeta, "Of AdamW's mean. Default: 0.9");
  flags.real("--beta2", settings_.optimizer.beta2, kBeta, "Of AdamW's variance. Default: 0.95");
  flags.real("--clip", settings_.optimizer.clip, {0, 1e30}, "The largest gradient norm; 0 for no limit. Default: 1");
  flags.add({"--qat", "NAME", "Not in this build", Flag::Values::kOne,
             [](const std::string& name) { fail("--qat {} is not implemented", name); }});
  flags.choice("--recompute", settings_.recompute, "none, cheap or layers. Default: cheap, or layers to fit memory");
  flags.integer("--save-every", settings_.save_every, kPositive,
                "Steps between checkpoints. Default: five minutes' worth");
}

Length TrainingFlags::length() const {
  Length length = settings_.length;
  if (time_) length.seconds = parse_duration(*time_, "--time");
  require((length.steps > 0) + (length.epochs > 0) + (length.seconds > 0) <= 1,
          "give only one of --steps, --epochs and --time");
  return length;
}

Request TrainingFlags::request(Invocation& invocation) const {
  Settings settings = settings_;
  settings.length = length();
  settings.shuffle = !in_order_;
  settings.optimizer.kind = optimizer_.value_or(settings.optimizer.kind);
  settings.schedule.decay = decay_.value_or(settings.schedule.decay);
  require(!settings.data.paths.empty(), "give the text to train on with --data");
  // At SGD's learning rates the usual decay would take a hundredth off every weight at every step.
  if (settings.optimizer.kind == OptimizerKind::kSgd && !invocation.flags.given("--weight-decay")) {
    settings.optimizer.weight_decay = 0;
  }
  settings.seed = invocation.seed.value_or(0);
  if (settings.seq_len == 0) settings.seq_len = invocation.context_length.value_or(0);
  return {.settings = settings,
          .accumulate_given = invocation.flags.given("--accumulate"),
          .momentum_given = invocation.flags.given("--momentum"),
          .on_gpu = !invocation.backend().uses_host_memory()};
}

void TrainingFlags::amend(Settings& saved, const Flags& flags) const {
  for (const char* name : {"--text-field", "--document-separator", "--seq-len", "--ctx-size", "--batch-size",
                           "--accumulate", "--no-shuffle", "--optimizer", "--schedule", "--warmup-steps",
                           "--weight-decay", "--momentum", "--beta1", "--beta2", "--clip", "--seed"}) {
    require(!flags.given(name),
            "{} cannot change when resuming; to go on from a run with new settings, use -m RUN -o NEW", name);
  }
  if (length().is_set()) saved.length = length();
  if (!settings_.data.paths.empty()) saved.data.paths = settings_.data.paths;
  if (!settings_.valid.empty()) {
    require(!saved.valid.empty(), "--valid cannot be added when resuming: this run holds out the end of its data");
    saved.valid = settings_.valid;
  }
  if (settings_.schedule.peak > 0) saved.schedule.peak = settings_.schedule.peak;
  if (settings_.recompute) saved.recompute = settings_.recompute;
  if (settings_.save_every > 0) saved.save_every = settings_.save_every;
}

}  // namespace treadle
