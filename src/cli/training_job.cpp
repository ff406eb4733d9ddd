#include "cli/training_job.h"

#include <fmt/format.h>

#include "cli/interrupt.h"
#include "cli/rehearsals.h"
#include "core/units.h"
#include "data/marked_example.h"
#include "models/adapter.h"
#include "models/outline.h"
#include "train/summary.h"

namespace treadle {
namespace {

// Good to a factor of two. A token takes two operations for each weight that it meets, and as many again for each
// gradient: the input's, and unless the weight is frozen its own.
double estimate_seconds(const Recipe& recipe, int64_t data_tokens, double peak_operations) {
  constexpr double kShareOfPeak = 0.6;
  const Settings& settings = recipe.settings;
  if (settings.length.seconds > 0) return settings.length.seconds;
  const Outline outline(*recipe.architecture);
  const double weights =
      static_cast<double>(recipe.architecture->parameter_count() - outline.looked_up_weights) - outline.idle_weights(1);
  const double tokens =
      settings.length.epochs * static_cast<double>(data_tokens - settings.held_out) +
      static_cast<double>(settings.length.steps) * static_cast<double>(settings.accumulate * settings.pass_tokens());
  return (recipe.frozen ? 4 : 6) * weights * tokens / (kShareOfPeak * peak_operations);
}

std::string next_commands(const Recipe& recipe, const TrainingData& data, const std::string& name) {
  const bool has_starts = recipe.frozen && recipe.frozen->adapter->tuning.has_starts;
  const std::string exporting =
      fmt::format("  treadle export -m {} {}\n", name, has_starts ? "--adapter -o state.pth" : "-o tuned.gguf");
  if (data.training->counts().chats > 0) {
    return fmt::format("  treadle chat -m {}{}\n{}", name, recipe.frozen ? " --compare" : "", exporting);
  }
  if (recipe.frozen) return fmt::format("  treadle run -m {} -p \"Your prompt\"\n{}", name, exporting);
  // Positions past the sequences' length were not trained.
  const int64_t seq_len = recipe.settings.seq_len;
  const bool endless = Outline(*recipe.architecture).is_endless();
  const bool shorter = seq_len < recipe.architecture->context_length();
  const std::string context = fmt::format(" -c {}", seq_len);
  return fmt::format("  treadle run -m {0}{1} -p \"Your prompt\"\n  treadle eval -m {0}{2} --data FILE\n", name,
                     shorter && !endless ? context : "", shorter || endless ? context : "");
}

}  // namespace

void TrainingJob::Options::declare(Flags& flags) {
  flags.text("-o,--output", "RUN", output, "The folder to write");
  flags.integer("--stop-after", stop_after, kPositive, "Save and stop after this step, as Ctrl-C would");
  flags.toggle("--dry-run", dry_run, "Count the data, estimate the memory and the time, and write nothing");
}

TrainingJob::TrainingJob(Invocation& invocation, const Options& options)
    : invocation_(invocation),
      options_(options),
      workshop_{display_, invocation.threads(),
                [] { require(interrupt_signal() == 0, "interrupted before the first step"); }} {
  catch_interrupts();
}

void TrainingJob::require_new_run(const Model& model) const {
  if (options_.dry_run) return;
  require(options_.output.has_value(), "give the folder to write with -o");
  const Path output = options_.output.value_or("");
  std::error_code missing;
  require(!equivalent(Path(model.source), output, missing) &&
              (!model.base || !equivalent(Path(model.base->source), output, missing)),
          "-m and -o are the same folder; choose a new one, or use --resume");
  require(invocation_.force || !exists(checkpoint_file(output)),
          "{0} holds a run; go on with treadle train --resume {0}, or add --force to overwrite it", output.string());
  invocation_.require_writable(output);
}

Backend& TrainingJob::place(Recipe& recipe) {
  const Architecture& architecture = *recipe.architecture;
  Backend& backend = invocation_.place(architecture, {training_rehearsal(architecture, recipe.trainer())});
  recipe.settings.precision = backend.precision();
  return backend;
}

double TrainingJob::peak_operations() {
  Backend& backend = invocation_.backend();
  if (!peaks_.contains(&backend)) peaks_[&backend] = backend.measure_operations_per_second();
  return peaks_.at(&backend);
}

void TrainingJob::describe(Recipe& recipe, const DataSurvey& survey) {
  const Trainer trainer(place(recipe), *recipe.architecture, recipe.trainer());
  const double seconds = estimate_seconds(recipe, survey.size, peak_operations());
  display_.finish();
  const DataCounts& counts = survey.counts;
  Results results;
  results.add("examples", counts.examples).add("tokens", counts.tokens).add("target_tokens", counts.target_tokens);
  if (survey.first_example) results.add("cut", counts.cut);
  results.add("dropped", counts.dropped);
  if (invocation_.json) return results.print(true);
  if (survey.first_example)
    print(fmt::format("The first example, with its targets marked:\n\n{}\n\n",
                      marked_text(*survey.first_example, *recipe.tokenizer, /*color=*/false)));
  results.add("model", recipe.architecture->summary())
      .add("parameters", describe_parameters(recipe))
      .add("memory", format_bytes(trainer.memory_bytes()))
      .add("time", "about " + format_duration(seconds))
      .print(false);
}

void TrainingJob::finish(TrainingRun& run, const Recipe& recipe, const TrainingData& data, const RunFolder& folder,
                         std::optional<double> loss_before) {
  const RunResult result = run.train([] { return interrupt_signal() != 0; }, options_.stop_after);
  if (!result.finished && interrupt_signal() != 0) invocation_.exit_status = 128 + interrupt_signal();
  if (invocation_.json) {
    Results results;
    results.add("run", folder.path().string()).add("status", std::string(result.finished ? "finished" : "stopped"));
    results.add("steps", result.progress.step)
        .add("tokens", result.progress.tokens)
        .add("seconds", result.progress.seconds);
    if (result.loss) results.add("loss", *result.loss);
    if (loss_before) results.add("val_loss_before", *loss_before);
    if (result.validation)
      results.add("val_loss", result.validation->loss).add("val_bits_per_byte", result.validation->bits_per_byte);
    return results.print(true);
  }
  const std::string name = shell_word(folder.path());
  std::string text =
      fmt::format("{} after {} steps, {} tokens and {}", result.finished ? "Finished" : "Stopped and saved",
                  result.progress.step, format_count(result.progress.tokens), format_duration(result.progress.seconds));
  if (result.validation) {
    text += fmt::format(": held-out loss {:.4f}, ", result.validation->loss);
    text += loss_before ? fmt::format("from {:.4f}", *loss_before)
                        : fmt::format("{:.4f} bits per byte", result.validation->bits_per_byte);
  }
  text += fmt::format(".\nCurves and samples are in {}. Next:\n", folder.report().string());
  if (!result.finished) text += fmt::format("  treadle train --resume {}\n", name);
  print(text + next_commands(recipe, data, name));
}

void make_absolute(Settings& settings) {
  for (auto* paths : {&settings.data.paths, &settings.valid}) {
    for (Path& path : *paths) path = absolute(path);
  }
}

}  // namespace treadle
