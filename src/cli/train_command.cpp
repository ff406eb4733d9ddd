#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/rehearsals.h"
#include "cli/shared_flags.h"
#include "cli/training_flags.h"
#include "core/units.h"
#include "models/hub_model.h"
#include "models/outline.h"
#include "train/run.h"

namespace treadle {
namespace {

// So that a printed command can be pasted.
std::string shell_word(const Path& path) {
  std::string text = path.string();
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-+").contains(static_cast<char>(letter));
  };
  if (std::ranges::all_of(text, plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

// So that a run can be resumed from any folder.
void make_absolute(Settings& settings) {
  for (auto* paths : {&settings.data.paths, &settings.valid}) {
    for (Path& path : *paths) path = absolute(path);
  }
}

// Also notes the precision in the recipe, for resuming.
Backend& place_training(Invocation& invocation, Recipe& recipe) {
  const Architecture& architecture = *recipe.architecture;
  Backend& backend = invocation.place(architecture, {training_rehearsal(architecture, recipe.settings.trainer())});
  recipe.settings.precision = backend.precision();
  return backend;
}

class TrainCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.text("-o,--output", "RUN", output_, "The folder to write");
    flags.text("--resume", "RUN", resumed_, "Go on with a run, with its saved settings");
    flags.text("--arch", "NAME", family_, "Such as qwen3, gpt2, rwkv7, kda or mlp. Default: llama");
    flags.text("--size", "COUNT", size_, "Parameters, such as 10M. Default: what suits the data and the time");
    flags.text("--config", "FILE", config_, "A config.json, instead of --arch and --size");
    flags.text("-m,--model", "MODEL", start_, "Start from this model's weights and tokenizer");
    flags.text("--tokenizer", "FILE|bytes", tokenizer_, "Default: one is learned from the data");
    flags.integer("--vocab-size", vocab_size_, {257, 1 << 20}, "Of the learned tokenizer");
    training_.declare(flags);
    flags.integer("--stop-after", stop_after_, kPositive, "Save and stop after this step, as Ctrl-C would");
    flags.toggle("--dry-run", dry_run_, "Count the data and write nothing");
  }

  void run(Invocation& invocation) override {
    if (start_ && !resumed_) start_ = locate_model(*start_, ModelPart::kAll);  // While Ctrl-C still ends a download.
    catch_interrupts();
    Display display;
    const Workshop workshop{display, invocation.threads(),
                            [] { require(interrupt_signal() == 0, "interrupted before the first step"); }};
    resumed_ ? resume(invocation, workshop) : start(invocation, workshop);
  }

 private:
  // `model` receives the weights to start from, if there are any.
  Request read_request(Invocation& invocation, Model& model) const {
    const bool sized = family_ || size_;
    require(int{sized} + int{config_.has_value()} + int{start_.has_value()} <= 1,
            "give only one of --arch with --size, --config and -m");
    require(vocab_size_ == 0 || (!tokenizer_ && !start_),
            "--vocab-size learns a tokenizer, so it cannot go with --tokenizer or -m");
    Request request{.settings = training_.settings(),
                    .accumulate_given = invocation.flags.given("--accumulate"),
                    .momentum_given = invocation.flags.given("--momentum"),
                    .vocab_size = vocab_size_};
    Settings& settings = request.settings;
    require(!settings.data.paths.empty(), "give the text to train on with --data");
    settings.data.run_folder = output_.value_or("");
    // At SGD's learning rates the usual decay would take a hundredth off every weight at every step.
    if (settings.optimizer.kind == OptimizerKind::kSgd && !invocation.flags.given("--weight-decay")) {
      settings.optimizer.weight_decay = 0;
    }
    settings.seed = invocation.seed.value_or(0);
    request.on_gpu = !invocation.backend().uses_host_memory();
    if (settings.seq_len == 0) settings.seq_len = invocation.context_length.value_or(0);
    if (family_) request.family = *family_;
    if (size_) request.parameters = parse_count(*size_, "--size");
    if (config_) request.architecture = read_architecture(*config_);
    if (tokenizer_) request.tokenizer = *tokenizer_ == "bytes" ? byte_tokenizer() : load_tokenizer_file(*tokenizer_);
    if (start_) {
      model = load_model(*start_);
      require(!output_ || !exists(*output_) || !equivalent(*start_, *output_),
              "-m and -o are the same folder; choose a new one, or use --resume");
      request.architecture = model.architecture;
      request.pretrained = true;
      if (!request.tokenizer) model.require_tokenizer();
      require(!request.tokenizer || !model.tokenizer || share_tokens(*request.tokenizer, *model.tokenizer),
              "{} was trained with another tokenizer; leave out --tokenizer", start_->string());
      if (!request.tokenizer) request.tokenizer = model.tokenizer;
    }
    return request;
  }

  void start(Invocation& invocation, const Workshop& workshop) const {
    Model model;
    Request request = read_request(invocation, model);
    require(output_ || dry_run_, "give the folder to write with -o");
    if (!dry_run_) {
      require(invocation.force || !exists(checkpoint_file(*output_)),
              "{0} holds a run; go on with --resume {0}, or add --force to overwrite it", output_->string());
      invocation.require_writable(*output_);
    }
    Backend& unplaced = invocation.backend();
    const double peak = unplaced.measure_operations_per_second();
    const DataSources sources = find_data(request.settings, workshop);
    choose_length_and_tokenizer(request, sources.training, peak, workshop);
    if (dry_run_) return count(invocation, request, sources.training, peak, workshop);

    RunFolder folder(*output_);
    const auto whole =
        open_dataset(sources.training, workshop.reading(sources.training, request.settings, request.tokenizer));
    Recipe recipe = choose_recipe(request, whole->size(), peak, workshop.display);
    const TrainingData data = split_data(whole, sources, recipe, workshop);
    recipe.settings.fingerprint = data.fingerprint();
    make_absolute(recipe.settings);
    Backend& backend = place_training(invocation, recipe);
    TrainingRun run(backend, recipe, data, folder, workshop.display,
                    &backend == &unplaced ? peak : backend.measure_operations_per_second());
    workshop.check_interrupt();
    run.start(model.weights);
    finish(invocation, run, recipe, folder);
  }

  void resume(Invocation& invocation, const Workshop& workshop) const {
    for (const char* name :
         {"--output", "--arch", "--size", "--config", "--model", "--tokenizer", "--vocab-size", "--dry-run"}) {
      require(!invocation.flags.given(name), "{} cannot go with --resume, which uses the run's own folder and settings",
              name);
    }
    require_checkpoint(*resumed_);
    RunFolder folder(*resumed_);
    const Checkpoint checkpoint(folder.path());
    Recipe recipe = checkpoint.recipe;
    Settings& settings = recipe.settings;
    training_.amend(settings, invocation.flags);
    make_absolute(settings);
    settings.data.run_folder = folder.path();
    invocation.device.preferred_precision = settings.precision;
    Backend& backend = place_training(invocation, recipe);

    const DataSources sources = find_data(settings, workshop);
    const auto whole = open_dataset(sources.training, workshop.reading(sources.training, settings, recipe.tokenizer));
    const TrainingData data = split_data(whole, sources, recipe, workshop);
    require(data.fingerprint() == settings.fingerprint,
            "{}{} is not the data that this run began with; name that with --data, or train on the new data with -m {} "
            "-o NEW",
            settings.data.paths.front().string(),
            settings.valid.empty() ? "" : " or " + settings.valid.front().string(), folder.path().string());
    TrainingRun run(backend, recipe, data, folder, workshop.display, backend.measure_operations_per_second());
    run.resume(checkpoint);
    require(!run.is_complete() || settings.length == checkpoint.recipe.settings.length,
            "the run already has {} steps and {}; a new length counts from its beginning, so give a longer one",
            checkpoint.progress.step, format_duration(checkpoint.progress.seconds));
    finish(invocation, run, recipe, folder);
  }

  static void count(Invocation& invocation, const Request& request, const Sources& sources, double peak,
                    const Workshop& workshop) {
    const DataSurvey survey = survey_dataset(sources, workshop.reading(sources, request.settings, request.tokenizer));
    const DataCounts& counts = survey.counts;
    Recipe recipe = choose_recipe(request, survey.size, peak, workshop.display);
    const Trainer trainer(place_training(invocation, recipe), *recipe.architecture, recipe.settings.trainer());
    workshop.display.finish();
    Results results;
    results.add("examples", counts.examples)
        .add("tokens", counts.tokens)
        .add("target_tokens", counts.target_tokens)
        .add("dropped", counts.dropped);
    if (!invocation.json) {
      results.add("model", recipe.architecture->summary())
          .add("parameters", format_count(recipe.architecture->parameter_count()))
          .add("memory", format_bytes(trainer.memory_bytes()));
    }
    results.print(invocation.json);
  }

  void finish(Invocation& invocation, TrainingRun& run, const Recipe& recipe, const RunFolder& folder) const {
    const RunResult result = run.train([] { return interrupt_signal() != 0; }, stop_after_);
    if (!result.finished && interrupt_signal() != 0) invocation.exit_status = 128 + interrupt_signal();
    if (invocation.json) {
      Results results;
      results.add("run", folder.path().string()).add("status", std::string(result.finished ? "finished" : "stopped"));
      results.add("steps", result.progress.step)
          .add("tokens", result.progress.tokens)
          .add("seconds", result.progress.seconds);
      if (result.loss) results.add("loss", *result.loss);
      if (result.validation)
        results.add("val_loss", result.validation->loss).add("val_bits_per_byte", result.validation->bits_per_byte);
      return results.print(true);
    }
    const std::string name = shell_word(folder.path());
    std::string text = fmt::format("{} after {} steps, {} tokens and {}",
                                   result.finished ? "Finished" : "Stopped and saved", result.progress.step,
                                   format_count(result.progress.tokens), format_duration(result.progress.seconds));
    if (result.validation)
      text += fmt::format(": held-out loss {:.4f}, {:.4f} bits per byte", result.validation->loss,
                          result.validation->bits_per_byte);
    text += fmt::format(".\nCurves and samples are in {}. Next:\n", folder.report().string());
    if (!result.finished) text += fmt::format("  treadle train --resume {}\n", name);
    // Positions past the sequences' length were not trained.
    const int64_t seq_len = recipe.settings.seq_len;
    const bool endless = Outline(*recipe.architecture).is_endless();
    const bool shorter = seq_len < recipe.architecture->context_length();
    const std::string context = fmt::format(" -c {}", seq_len);
    print(text + fmt::format("  treadle run -m {0}{1} -p \"Your prompt\"\n  treadle eval -m {0}{2} --data FILE\n", name,
                             shorter && !endless ? context : "", shorter || endless ? context : ""));
  }

  std::optional<Path> output_;
  std::optional<Path> resumed_;
  std::optional<std::string> family_;
  std::optional<std::string> size_;
  std::optional<Path> config_;
  std::optional<Path> start_;
  std::optional<std::string> tokenizer_;
  int64_t vocab_size_ = 0;
  TrainingFlags training_;
  int64_t stop_after_ = 0;
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace treadle
