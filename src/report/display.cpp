#include "report/display.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "core/units.h"
#include "report/console.h"
#include "report/curve.h"
#include "report/printable.h"
#include "report/widgets.h"

namespace treadle {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr int kWidest = 96;
constexpr int kPlotRows = 6;
constexpr int kUnlimitedColumns = std::numeric_limits<int>::max();

void append(StyledLines& lines, const StyledLines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

StyledLine labelled(const std::string& label, std::string value, Style style = Style::kBold) {
  return {{label + ' ', Style::kDim}, {std::move(value), style}};
}

// What the steps so far add up to, in constant space.
class Summary {
 public:
  void add(const StepRecord& record) {
    if (record.epoch != latest_.epoch && epoch_steps_ > 0) {
      last_epoch_loss_ = std::exchange(epoch_loss_sum_, 0) / std::exchange(epoch_steps_, 0);
    }
    epoch_loss_sum_ += record.loss;
    epoch_steps_ += 1;
    if (std::isfinite(record.tokens_per_second))
      speed_ = std::lerp(speed_, record.tokens_per_second, speed_ > 0 ? 0.2 : 1);
    losses_.add(record.step, record.loss);
    latest_ = record;
  }

  const Curve& losses() const { return losses_; }
  double seconds() const { return latest_.seconds; }

  StyledLines figures(double share_of_peak) const {
    StyledLines items = {labelled("epoch", with_commas(latest_.epoch)), labelled("step", with_commas(latest_.step)),
                         labelled("loss", format_loss(latest_.loss))};
    if (last_epoch_loss_) items.push_back(labelled("last epoch", format_loss(*last_epoch_loss_)));
    items.push_back({{format_count(speed_), Style::kBold}, {" tokens/s", Style::kDim}});
    if (share_of_peak > 0)
      items.push_back({{fmt::format("{:.0f}%", 100 * share_of_peak), Style::kBold}, {" of peak", Style::kDim}});
    if (const std::optional<ExpertLoad>& load = latest_.experts) {
      items.push_back(labelled("busiest expert", fmt::format("{:.2f}x", load->busiest)));
      if (load->idle > 0) items.push_back({{with_commas(load->idle), Style::kBold}, {" idle", Style::kDim}});
    }
    return items;
  }

 private:
  StepRecord latest_;
  Curve losses_{1024};
  double speed_ = 0;  // Smoothed, so that it can be read.
  double epoch_loss_sum_ = 0;
  double epoch_steps_ = 0;
  std::optional<double> last_epoch_loss_;
};

struct Phase {
  std::string label;
  double fraction;
};

}  // namespace

struct Display::State {
  explicit State(std::unique_ptr<Screen> owned) : screen(std::move(owned)) {}

  // Text is wrapped only on a terminal: a log is easier to search with whole lines.
  int columns() const { return screen->redraws() ? std::min(screen->size().columns - 1, kWidest) : kUnlimitedColumns; }

  // Plain lines thin out as a run goes on, from one in 5 seconds to one a minute.
  bool is_due() const {
    const double now = screen->seconds();
    return now - last_drawn >= (screen->redraws() ? kRedrawSeconds : std::clamp(now / 20, 5.0, 60.0));
  }

  std::string time_text() const {
    if (progress->fraction >= 1) return "took " + format_duration(summary.seconds());
    const bool known = progress->seconds_left >= 0 && progress->seconds_left < 1e9;
    return (known ? format_duration(progress->seconds_left) : "?") + " left";
  }

  StyledLines plain_status() const {
    if (phase) return {{{fmt::format("{} {}%", phase->label, percent_of(phase->fraction))}}};
    StyledLines items = summary.figures(progress->share_of_peak);
    append(items, {{{fmt::format("{}% done", percent_of(progress->fraction))}}, {{time_text()}}});
    return flow(items, kUnlimitedColumns);
  }

  StyledLines live_block() const {
    StyledLines block;
    if (progress) {
      block.emplace_back();
      append(block, loss_plot(summary.losses(), columns(), std::min(kPlotRows, screen->size().rows / 4)));
      append(block, flow(summary.figures(progress->share_of_peak), columns()));
      block.push_back(progress_bar("", progress->fraction, fmt::format("  {:<12}", time_text()), columns()));
    }
    if (phase) block.push_back(progress_bar(phase->label + ' ', phase->fraction, "", std::min(columns(), 60)));
    return block;
  }

  // Shows `lines` at once, and the status if it is time to.
  void show(StyledLines lines) {
    const bool has_status = phase || progress;
    const bool with_status = has_status && (is_due() || (screen->redraws() && !lines.empty()));
    if (lines.empty() && !with_status) return;
    if (with_status) {
      last_drawn = screen->seconds();
      if (!screen->redraws()) {
        lines.insert(lines.begin(), plain_status().front());
        if (!phase) step_is_logged = true;
      }
    }
    console.draw(lines, screen->redraws() ? live_block() : StyledLines());
  }

  std::unique_ptr<Screen> screen;
  Console console{*screen};
  Summary summary;
  std::optional<TrainingProgress> progress;  // Set from the first step until finish().
  std::optional<Phase> phase;
  double last_drawn = screen->seconds();  // So work that ends quickly never shows a phase.
  bool step_is_logged = false;
};

Display::Display(std::unique_ptr<Screen> screen) : state_(std::make_unique<State>(std::move(screen))) {}

Display::~Display() { finish(); }

void Display::show_facts(std::span<const Fact> facts) {
  state_->phase.reset();
  state_->show(fact_table(facts, state_->columns()));
}

void Display::show_note(std::string_view text) {
  StyledLines lines;
  for (std::string& part : wrap_to_columns(text, kUnlimitedColumns)) lines.push_back({{std::move(part)}});
  state_->phase.reset();
  state_->show(std::move(lines));
}

void Display::show_phase(std::string_view label, double fraction) {
  state_->phase = {std::string(label), fraction};
  state_->show({});
}

void Display::recall(const TrainingHistory& history) {
  for (const StepRecord& record : history.steps) state_->summary.add(record);
}

void Display::show_step(const StepOutcome& outcome, const TrainingProgress& progress) {
  State& state = *state_;
  if (!state.progress) state.last_drawn = -std::numeric_limits<double>::infinity();  // The first step always shows.
  state.progress = progress;
  state.phase.reset();
  state.summary.add(outcome.record);
  state.step_is_logged = false;

  StyledLines lines;
  const auto heading = [&](const char* kind) -> StyledLine {
    return {{kind, Style::kHighlight}, {" at step " + with_commas(outcome.record.step), Style::kDim}};
  };
  if (state.screen->redraws() && (outcome.validation || outcome.sample)) lines.emplace_back();
  if (outcome.validation) {
    append(lines,
           flow({heading("Validation"),
                 labelled("loss", format_loss(outcome.validation->loss)),
                 {{format_loss(outcome.validation->bits_per_byte), Style::kBold}, {" bits per byte", Style::kDim}}},
                state.columns()));
  }
  if (outcome.sample) {
    lines.push_back(heading("Sample"));
    append(lines, quotation(outcome.sample->text, state.columns()));
  }
  state.show(std::move(lines));
}

void Display::finish() {
  State& state = *state_;
  state.phase.reset();
  if (state.screen->redraws()) {
    state.console.draw({}, state.live_block());
    state.console.keep_block();
  } else if (state.progress && !state.step_is_logged) {
    state.console.draw(state.plain_status(), {});
  }
  state.progress.reset();
}

}  // namespace treadle
