#include "train/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "models/hugging_face.h"
#include "models/peft.h"
#include "report/html_report.h"
#include "train/probe.h"
#include "train/summary.h"

namespace treadle {
namespace {

constexpr double kSaveSeconds = 5 * 60;
constexpr double kPreviewsInARun = 6;
constexpr double kLongestWithoutPreview = 10 * 60;
constexpr double kPreviewShare = 0.02;  // Of the time, at most.

std::optional<ChatFormat> chat_format_of(const Recipe& recipe, const TrainingData& data) {
  return data.training->counts().chats > 0 ? std::optional(ChatFormat(recipe.tokenizer)) : std::nullopt;
}

GenerationOptions endings_of(const Recipe& recipe, const std::optional<ChatFormat>& chat) {
  GenerationOptions endings{.end_tokens = recipe.end_tokens};
  if (!chat) return endings;
  endings.stops = chat->stop_strings();
  add_end_token(endings.end_tokens, chat->end_of_turn().value_or(-1));
  return endings;
}

}  // namespace

TrainingRun::TrainingRun(Backend& backend, const Recipe& recipe, const TrainingData& data, RunFolder& folder,
                         Display& display, double peak_operations)
    : backend_(backend),
      recipe_(recipe),
      data_(data),
      folder_(folder),
      display_(display),
      peak_operations_(peak_operations),
      chat_(chat_format_of(recipe, data)),
      trainer_(backend, *recipe.architecture, recipe.trainer()),
      preview_(backend, recipe, data, trainer_.parameters(), endings_of(recipe, chat_)),
      windows_(data.training->training_windows(recipe.settings.seq_len, recipe.settings.seed, recipe.settings.shuffle)),
      steps_per_epoch_(
          ceil_div(windows_->windows_per_epoch(), recipe.settings.batch_size * recipe.settings.accumulate)),
      facts_(describe_run(recipe, data, backend, trainer_)) {
  display_.show_facts(facts_);
}

void TrainingRun::start(const Weights& weights) {
  trainer_.parameters().start_from(weights, Random(recipe_.settings.seed).stream("weights"));
  folder_.begin();
  metrics_.emplace(folder_.metrics(), 0);
}

void TrainingRun::resume(const Checkpoint& checkpoint) {
  checkpoint.restore(backend_, trainer_);
  progress_ = at_start_ = checkpoint.progress;
  previewed_at_ = saved_at_ = progress_.seconds;
  saved_step_ = progress_.step;
  metrics_.emplace(folder_.metrics(), progress_.step);
  display_.recall(metrics_->history());
  display_.show_note(fmt::format("Resuming after step {}", progress_.step));
}

std::optional<double> TrainingRun::held_out_loss() {
  const auto progress = [&](double share) { display_.show_phase("Validating", share); };
  return preview_.validate(progress_.step, 0, progress).transform([](const auto& found) { return found.loss; });
}

int64_t TrainingRun::total_steps() const {
  const Length& length = recipe_.settings.length;
  return length.epochs > 0 ? std::max<int64_t>(1, std::llround(length.epochs * static_cast<double>(steps_per_epoch_)))
                           : length.steps;
}

double TrainingRun::share_done(int64_t steps, double seconds) const {
  const int64_t total = total_steps();
  return std::min(1.0, total > 0 ? static_cast<double>(steps) / static_cast<double>(total)
                                 : seconds / recipe_.settings.length.seconds);
}

// An epoch's last step may be short. Which windows a step has depends on neither the batch size nor the number of
// passes, only on their product.
std::vector<TokenBatch> TrainingRun::passes_for(int64_t step) const {
  const Settings& settings = recipe_.settings;
  const int64_t first = step % steps_per_epoch_ * settings.batch_size * settings.accumulate;
  const int64_t count = std::min(settings.batch_size * settings.accumulate, windows_->windows_per_epoch() - first);
  std::vector<TokenBatch> passes(ceil_div(count, settings.batch_size));
  for (int64_t i = 0; i < count; ++i)
    windows_->append(step / steps_per_epoch_, first + i, passes[i / settings.batch_size]);
  return passes;
}

StepOutcome TrainingRun::take_step() {
  const Stopwatch stopwatch;
  const int64_t number = progress_.step + 1;
  const double now = at_start_.seconds + clock_.seconds();
  constexpr double kShortestStep = 1e-3;  // Stands in before any step has been timed.
  const double rate = recipe_.settings.schedule.rate(number, share_done(progress_.step, progress_.seconds),
                                                     share_done(number, now + std::max(step_seconds_, kShortestStep)));
  const StepResult result = trainer_.step(passes_for(progress_.step), number, rate);
  require_healthy(number, std::isfinite(result.gradient_norm) ? result.loss : NAN);

  step_seconds_ = stopwatch.seconds();
  step_operations_ = result.operations;
  const int64_t epoch = progress_.step / steps_per_epoch_ + 1;
  progress_ = {number, progress_.tokens + result.tokens, at_start_.seconds + clock_.seconds()};
  return {{number, epoch, result.loss, rate, result.gradient_norm, static_cast<double>(result.tokens) / step_seconds_,
           progress_.tokens, progress_.seconds, result.experts}};
}

// A run can blow up and stay finite. No model that is still learning does several times worse than guessing.
void TrainingRun::require_healthy(int64_t step, double loss) const {
  const std::vector<StepRecord>& steps = metrics_->history().steps;
  const double guessing = std::log(static_cast<double>(recipe_.architecture->vocab_size()));
  if (loss <= 5 * std::max(guessing, steps.empty() ? loss : steps.front().loss)) return;
  fail("training diverged at step {}: the loss is {:.4g}. {}; start again with a lower --lr and --force", step, loss,
       saved_step_ > 0 ? fmt::format("The checkpoint from step {} is kept", saved_step_) : "Nothing was saved");
}

bool TrainingRun::preview_is_due(double share_before) const {
  const double since = progress_.seconds - previewed_at_;
  const double share = share_done(progress_.step, progress_.seconds);
  const bool milestone = std::floor(share * kPreviewsInARun) > std::floor(share_before * kPreviewsInARun);
  return (milestone || since > kLongestWithoutPreview) && since * kPreviewShare >= preview_seconds_ &&
         since > 5 * step_seconds_;
}

void TrainingRun::add_preview(StepOutcome& outcome) {
  // Validating a token costs a third of training on it, and sampling one as much as training on twenty.
  constexpr double kValidatedShare = 0.03;
  constexpr double kSampledShare = 2.5e-4;
  const Stopwatch stopwatch;
  const double tokens_since = (progress_.seconds - previewed_at_) * outcome.record.tokens_per_second;
  outcome.validation = preview_.validate(progress_.step, 1 + std::llround(tokens_since * kValidatedShare), {});
  require_healthy(progress_.step, outcome.validation ? outcome.validation->loss : preview_.training_loss());
  outcome.sample = preview_.sample(progress_.step, std::max<int64_t>(48, std::llround(tokens_since * kSampledShare)));
  preview_seconds_ = stopwatch.seconds();
  previewed_at_ = progress_.seconds;
}

bool TrainingRun::save_is_due() const {
  const int64_t every = recipe_.settings.save_every;
  return every > 0 ? progress_.step % every == 0 : progress_.seconds - saved_at_ >= kSaveSeconds;
}

// It is saved with the template that it was trained on, and with the token that ends an answer there.
void TrainingRun::save_model() {
  const Path& folder = folder_.workplace();
  const Parameters& parameters = trainer_.parameters();
  const auto tokenizer =
      chat_ && chat_->is_built_in() ? recipe_.tokenizer->with_chat_template(chat_->source()) : recipe_.tokenizer;
  const std::vector<Token> end_tokens = endings_of(recipe_, chat_).end_tokens;
  if (recipe_.frozen || chat_)
    save_probe(folder, data_.validation ? *data_.validation : *data_.training, recipe_.settings.seq_len);
  if (!recipe_.frozen) {
    return save_hugging_face(*recipe_.architecture, parameters.source(), tokenizer.get(), end_tokens, folder,
                             DType::kF32);
  }
  Adapter adapter{recipe_.frozen->adapter->tuning};
  for (const Parameter& parameter : parameters.list())
    adapter.weights[parameter.name] = parameters.source()(parameter.name);
  save_adapter_folder({.end_tokens = end_tokens,
                       .tokenizer = tokenizer,
                       .base = recipe_.frozen->base,
                       .adapter = std::make_shared<Adapter>(std::move(adapter))},
                      folder);
}

// The checkpoint goes first: whatever happens after it, resuming writes the rest again.
void TrainingRun::save() {
  if (saved_step_ != progress_.step) {
    // A step's loss is from before its update, so it cannot vouch for the weights that are about to be saved.
    require_healthy(progress_.step, preview_.training_loss());
    metrics_->sync();
    save_checkpoint(folder_.workplace(), recipe_, progress_, backend_, trainer_);
    saved_step_ = progress_.step;
  }
  save_model();
  folder_.publish();
  write_report();
  saved_at_ = at_start_.seconds + clock_.seconds();
}

void TrainingRun::write_report() const {
  treadle::write_report(folder_.report(), canonical(folder_.path()).filename().string(), facts_, metrics_->history());
}

// Validates on all that is held out, and adds that and a sample to the last step's line. The model is saved by now, so
// an interruption loses nothing; it returns false then.
bool TrainingRun::conclude(const std::function<bool()>& interrupted) {
  struct Abandoned {};
  const std::vector<StepRecord>& steps = metrics_->history().steps;
  const bool logged = !steps.empty() && steps.back().step == progress_.step;
  StepOutcome outcome{logged ? steps.back() : StepRecord{.step = progress_.step, .loss = preview_.training_loss()}};
  try {
    outcome.validation = preview_.validate(progress_.step, 0, [&](double share) {
      if (interrupted()) throw Abandoned();
      display_.show_phase("Validating", share);
    });
  } catch (const Abandoned&) {
    return false;
  }
  outcome.sample = preview_.sample(progress_.step, 120);
  metrics_.emplace(folder_.metrics(), progress_.step - 1);
  metrics_->append(outcome);
  display_.show_step(outcome, shown_progress());
  write_report();
  remark_on_overfitting();
  return true;
}

void TrainingRun::remark_on_overfitting() const {
  const TrainingHistory& history = metrics_->history();
  if (history.validations.empty() || history.steps.back().epoch < 3) return;
  const ValidationRecord& best = *std::ranges::min_element(history.validations, {}, &ValidationRecord::loss);
  if (history.validations.back().loss < 1.1 * std::max(best.loss, history.steps.back().loss)) return;
  display_.show_note(
      fmt::format("The held-out loss was lowest near step {}, and then the model began to learn its data by heart. Use "
                  "more data or a shorter run.",
                  best.step));
}

TrainingProgress TrainingRun::shown_progress() const {
  const double share = share_done(progress_.step, progress_.seconds);
  const double gained = share - share_done(at_start_.step, at_start_.seconds);
  return {.fraction = share,
          .seconds_left = gained > 0 ? (progress_.seconds - at_start_.seconds) * (1 - share) / gained : 0,
          .share_of_peak =
              peak_operations_ > 0 && step_seconds_ > 0 ? step_operations_ / step_seconds_ / peak_operations_ : 0};
}

RunResult TrainingRun::train(const std::function<bool()>& interrupted, int64_t stop_after) {
  clock_ = {};
  for (bool ending = is_complete(); !ending;) {
    const double share_before = share_done(progress_.step, progress_.seconds);
    StepOutcome outcome = take_step();
    ending = is_complete() || interrupted() || progress_.step == stop_after;
    if (!ending && preview_is_due(share_before)) add_preview(outcome);
    metrics_->append(outcome);
    if (!is_complete()) display_.show_step(outcome, shown_progress());
    if (!ending && save_is_due()) save();
  }
  save();
  RunResult result{.finished = is_complete() && conclude(interrupted), .progress = progress_};
  display_.finish();

  const TrainingHistory& history = metrics_->history();
  if (!history.steps.empty()) result.loss = history.steps.back().loss;
  if (result.finished && !history.validations.empty()) result.validation = history.validations.back();
  return result;
}

}  // namespace treadle
