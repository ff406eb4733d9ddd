#include "cli/shared_flags.h"
#include "cli/training_flags.h"
#include "cli/training_job.h"
#include "core/units.h"
#include "models/adapter.h"

namespace treadle {
namespace {

class TrainCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    job_.declare(flags);
    flags.text("--resume", "RUN", resumed_, "Go on with a run, with its saved settings");
    flags.text("--arch", "NAME", family_, "Such as qwen3, gpt2, rwkv7, kda or mlp. Default: llama");
    flags.text("--size", "COUNT", size_, "Parameters, such as 10M. Default: what suits the data and the time");
    flags.text("--config", "FILE", config_, "A config.json, instead of --arch and --size");
    flags.text("-m,--model", "MODEL", start_, "Start from this model's weights and tokenizer");
    flags.text("--tokenizer", "FILE|bytes", tokenizer_, "Default: one is learned from the data");
    flags.integer("--vocab-size", vocab_size_, {257, 1 << 20}, "Of the learned tokenizer");
    training_.declare(flags, TrainingFlags::Use::kTraining);
  }

  void run(Invocation& invocation) override { resumed_ ? resume(invocation, *resumed_) : start(invocation); }

 private:
  Request read_request(Invocation& invocation, const Model& model) const {
    const bool sized = family_ || size_;
    require(int{sized} + int{config_.has_value()} + int{start_.has_value()} <= 1,
            "give only one of --arch with --size, --config and -m");
    require(vocab_size_ == 0 || (!tokenizer_ && !start_),
            "--vocab-size learns a tokenizer, so it cannot go with --tokenizer or -m");
    Request request = training_.request(invocation);
    request.vocab_size = vocab_size_;
    request.settings.data.run_folder = job_.output.value_or("");
    if (family_) request.family = *family_;
    if (size_) request.parameters = parse_count(*size_, "--size");
    if (config_) request.architecture = read_architecture(*config_);
    if (tokenizer_) request.tokenizer = *tokenizer_ == "bytes" ? byte_tokenizer() : load_tokenizer_file(*tokenizer_);
    if (start_) {
      request.end_tokens = model.end_tokens;
      request.architecture = model.architecture;
      request.pretrained = true;
      if (!request.tokenizer) model.require_tokenizer();
      require(!request.tokenizer || !model.tokenizer || share_tokens(*request.tokenizer, *model.tokenizer),
              "{} was trained with another tokenizer; leave out --tokenizer", start_->string());
      if (!request.tokenizer) request.tokenizer = model.tokenizer;
    }
    return request;
  }

  void start(Invocation& invocation) const {
    Model model;
    if (start_) model = load_model(*start_);  // While Ctrl-C still ends a download.
    TrainingJob job(invocation, job_);
    job.require_new_run(model);
    if (start_) model = merged(model);
    Request request = read_request(invocation, model);
    const Workshop& workshop = job.workshop();
    const double peak = job.peak_operations();
    const DataSources sources = find_data(request.settings, workshop);
    choose_length_and_tokenizer(request, sources.training, peak, workshop);
    const DatasetOptions reading = workshop.reading(sources.training, request.settings, request.tokenizer);
    if (job_.dry_run) {
      const DataSurvey survey = survey_dataset(sources.training, reading);
      Recipe recipe = choose_recipe(request, survey.size, survey.longest_example, peak, workshop.display);
      return job.describe(recipe, survey);
    }

    RunFolder folder(request.settings.data.run_folder);
    const auto whole = open_dataset(sources.training, reading);
    Recipe recipe = choose_recipe(request, whole->size(), whole->longest_example(), peak, workshop.display);
    const TrainingData data = split_data(whole, sources, recipe, workshop);
    recipe.settings.fingerprint = data.fingerprint();
    make_absolute(recipe.settings);
    Backend& backend = job.place(recipe);
    TrainingRun run(backend, recipe, data, folder, workshop.display, job.peak_operations());
    workshop.check_interrupt();
    run.start(model.weights);
    job.finish(run, recipe, data, folder);
  }

  void resume(Invocation& invocation, const Path& path) const {
    for (const char* name : {"--output", "--arch", "--size", "--config", "--tokenizer", "--vocab-size", "--dry-run"}) {
      require(!invocation.flags.given(name), "{} cannot go with --resume, which uses the run's own folder and settings",
              name);
    }
    require_checkpoint(path);
    RunFolder folder(path);
    const Checkpoint checkpoint(folder.path(), start_);
    TrainingJob job(invocation, job_);
    const Workshop& workshop = job.workshop();
    Recipe recipe = checkpoint.recipe;
    Settings& settings = recipe.settings;
    training_.amend(settings, invocation.flags);
    make_absolute(settings);
    settings.data.run_folder = folder.path();
    invocation.device.preferred_precision = settings.precision;
    Backend& backend = job.place(recipe);

    const DataSources sources = find_data(settings, workshop);
    const auto whole = open_dataset(sources.training, workshop.reading(sources.training, settings, recipe.tokenizer));
    const TrainingData data = split_data(whole, sources, recipe, workshop);
    require(data.fingerprint() == settings.fingerprint,
            "{}{} is not the data that this run began with; name that with --data, or train on the new data with -m {} "
            "-o NEW",
            settings.data.paths.front().string(),
            settings.valid.empty() ? "" : " or " + settings.valid.front().string(), folder.path().string());
    TrainingRun run(backend, recipe, data, folder, workshop.display, job.peak_operations());
    run.resume(checkpoint);
    require(!run.is_complete() || settings.length == checkpoint.recipe.settings.length,
            "the run already has {} steps and {}; a new length counts from its beginning, so give a longer one",
            checkpoint.progress.step, format_duration(checkpoint.progress.seconds));
    job.finish(run, recipe, data, folder);
  }

  TrainingJob::Options job_;
  std::optional<Path> resumed_;
  std::optional<std::string> family_;
  std::optional<std::string> size_;
  std::optional<Path> config_;
  std::optional<Path> start_;
  std::optional<std::string> tokenizer_;
  int64_t vocab_size_ = 0;
  TrainingFlags training_;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace treadle
