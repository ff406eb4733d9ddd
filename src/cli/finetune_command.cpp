#include <fmt/ranges.h>

#include <ranges>

#include "cli/shared_flags.h"
#include "cli/training_flags.h"
#include "cli/training_job.h"
#include "text/utf8.h"
#include "train/finetuning.h"

namespace treadle {
namespace {

class FinetuneCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    job_.declare(flags);
    flags.choice("--method", tuning_.method, "lora, full, or state for a recurrent model. Default: lora");
    flags.integer("--lora-rank", tuning_.rank, {1, kHighestRank}, "Default: 16");
    flags.real("--lora-alpha", tuning_.alpha, {1e-6, 1e6}, "LoRA's scale times its rank. Default: twice the rank");
    flags.list("--lora-targets", "NAME", tuning_.targets, "Such as q_proj v_proj. Default: all linear layers");
    flags.toggle("--freeze-tokens", keeps_rows_frozen_, "With LoRA, do not train the rows of unlearned special tokens");
    flags.text("--chat-template", "FILE", template_, "A template in Jinja to use instead of the model's");
    training_.declare(flags, TrainingFlags::Use::kFinetuning);
  }

  void run(Invocation& invocation) override {
    Request request = training_.request(invocation);
    const Model model = model_.load();
    TrainingJob job(invocation, job_);
    job.require_new_run(model);
    TuningStart start(model, tuning_);
    request.settings.data.run_folder = job_.output.value_or("");
    request.architecture = start.architecture;
    request.frozen = start.frozen;
    request.pretrained = true;
    request.end_tokens = model.end_tokens;
    request.tokenizer = tokenizer_of(model);

    const Workshop& workshop = job.workshop();
    const DataSources sources = find_data(request.settings, workshop);
    DatasetOptions reading = workshop.reading(sources.training, request.settings, request.tokenizer);
    if (reading.most_example_tokens == 0) reading.most_example_tokens = default_example_limit(*start.architecture);
    const auto choose = [&](int64_t data_tokens, int64_t longest_example) {
      choose_tuning_defaults(request, start.method, data_tokens, longest_example);
      return choose_recipe(request, data_tokens, longest_example, job.peak_operations(), workshop.display);
    };
    if (job_.dry_run) {
      const DataSurvey survey = survey_dataset(sources.training, reading);
      Recipe recipe = choose(survey.size, survey.longest_example);
      return job.describe(recipe, survey);
    }

    RunFolder folder(request.settings.data.run_folder);
    const auto whole = open_dataset(sources.training, reading);
    Recipe recipe = choose(whole->size(), whole->longest_example());
    const TrainingData data = split_data(whole, sources, recipe, workshop);
    recipe.settings.fingerprint = data.fingerprint();
    make_absolute(recipe.settings);
    Backend& backend = job.place(recipe);
    if (start.method == Method::kLora && !keeps_rows_frozen_ && start.frozen->adapter->tuning.rows.empty())
      add_unlearned_rows(backend, model, data, start, recipe, workshop.display);
    TrainingRun run(backend, recipe, data, folder, workshop.display, job.peak_operations());
    run.start(start.weights);
    const std::optional<double> loss_before = run.held_out_loss();
    workshop.check_interrupt();
    job.finish(run, recipe, data, folder, loss_before);
  }

 private:
  std::shared_ptr<const Tokenizer> tokenizer_of(const Model& model) const {
    const Tokenizer& tokenizer = model.require_tokenizer();
    if (!template_) return model.tokenizer;
    const std::string source = read_file(*template_);
    require_utf8(source, template_->string());
    return tokenizer.with_chat_template(source);
  }

  static void add_unlearned_rows(Backend& backend, const Model& model, const TrainingData& data, TuningStart& start,
                                 Recipe& recipe, Display& display) {
    Scorer scorer(backend, *model.architecture, bind_weights(model.weights));
    const std::vector<Token> tokens = unlearned_tokens(scorer, *data.training, *recipe.tokenizer);
    if (tokens.empty()) return;
    const auto spelling = [&](Token token) { return recipe.tokenizer->piece(token); };
    display.show_note(fmt::format("The model has not learned to end an answer, so the rows of {} are trained too",
                                  fmt::join(tokens | std::views::transform(spelling), " ")));
    start.add_rows(tokens);
    recipe.architecture = start.architecture;
    recipe.frozen = start.frozen;
  }

  ModelFlags model_;
  TrainingJob::Options job_;
  TuningRequest tuning_;
  bool keeps_rows_frozen_ = false;
  std::optional<Path> template_;
  TrainingFlags training_;
};

}  // namespace

std::unique_ptr<Command> make_finetune_command() { return std::make_unique<FinetuneCommand>(); }

}  // namespace treadle
