#include "report/html_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/output_file.h"
#include "core/units.h"
#include "report/printable.h"
#include "report/svg_chart.h"

namespace treadle {
namespace {

constexpr std::string_view kStyleSheet = R"css(
:root { color-scheme: light dark; --page: #f7f6f3; --card: #fff; --ink: #1d2329; --soft: #626c76; --rule: #e4e3de;
  --line: #0b7285; --point: #d9590b }
@media (prefers-color-scheme: dark) { :root { --page: #121518; --card: #1a1f24; --ink: #e7eaed; --soft: #98a3ad;
  --rule: #2b323a; --line: #4cc9dc; --point: #ffa552 } }
* { box-sizing: border-box }
body { max-width: 1040px; margin: 0 auto; padding: 40px 20px 64px; background: var(--page); color: var(--ink);
  font: 15px/1.5 Inter, system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 24px; font-size: 30px; line-height: 1.2; letter-spacing: -.02em }
h2 { margin: 36px 0 12px; font-size: 18px }
header p, dt, small { margin: 0; color: var(--soft); font-size: 13px; font-weight: 400 }
dl, dd, figure { margin: 0 }
.card, figure, .figures div { padding: 16px 18px; background: var(--card); border: 1px solid var(--rule);
  border-radius: 10px }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; margin-bottom: 12px }
.figures dd { font-size: 25px; font-weight: 600; letter-spacing: -.01em }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(280px, 1fr)); gap: 12px; margin-top: 12px }
figure { overflow-x: auto }
figcaption { display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 14px; margin-bottom: 8px; font-weight: 600 }
figcaption span { margin-right: auto }
.key::before { content: ""; display: inline-block; width: 14px; height: 3px; margin-right: 6px; vertical-align: middle;
  border-radius: 4px; background: var(--line) }
.key.raw::before { opacity: .3 }
.key.point::before { width: 8px; height: 8px; background: var(--point) }
svg { display: block; width: 100% }
body > figure svg { min-width: 640px }
text { fill: var(--soft); font-size: 11px }
polyline { fill: none; stroke: var(--line); stroke-linejoin: round; stroke-linecap: round }
polyline.raw { opacity: .28; stroke-width: 1.25 }
.mean { stroke-width: 2 }
.grid { stroke: var(--rule) }
.axis { stroke: var(--soft) }
circle { fill: var(--point); stroke: var(--card); stroke-width: 1.5 }
.rows div { display: grid; grid-template-columns: minmax(80px, 16%) 1fr; gap: 16px; align-items: baseline; padding: 8px 0 }
.rows div + div { border-top: 1px solid var(--rule) }
.rows dd { white-space: pre-wrap }
.samples div { padding: 14px 0 }
.samples dd { font: 16px/1.55 Charter, Georgia, serif }
)css";

std::string escaped(std::string_view bytes) {
  std::string html;
  for (const char letter : printable(bytes)) {
    if (letter == '&' || letter == '<' || letter == '>' || letter == '"') {
      html += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      html += letter;
    }
  }
  return html;
}

std::string definitions(std::string_view classes, std::span<const Fact> facts) {
  std::string html = fmt::format("<dl class=\"{}\">\n", classes);
  for (const Fact& fact : facts) {
    html += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", escaped(fact.label), escaped(fact.value));
  }
  return html + "</dl>\n";
}

std::string section(std::string_view heading, std::string_view classes, std::span<const Fact> facts) {
  return facts.empty() ? "" : fmt::format("<h2>{}</h2>\n{}", heading, definitions(classes, facts));
}

std::vector<Fact> headline_figures(const TrainingHistory& history) {
  const StepRecord& last = history.steps.back();
  std::vector<Fact> figures = {{"Last step's loss", format_loss(last.loss)}};
  if (!history.validations.empty()) {
    figures.push_back({"Validation loss", format_loss(history.validations.back().loss)});
    figures.push_back({"Bits per byte", format_loss(history.validations.back().bits_per_byte)});
  }
  figures.push_back(
      {"Steps", last.step < 100'000 ? with_commas(last.step) : format_count(static_cast<double>(last.step))});
  figures.push_back({"Tokens", format_count(static_cast<double>(last.tokens))});
  if (std::isfinite(last.seconds)) figures.push_back({"Time", format_duration(last.seconds)});
  return figures;
}

using Measure = std::function<double(const StepRecord&)>;

std::string figure(Chart chart, const TrainingHistory& history, const Measure& measure, std::string notes = "") {
  for (const StepRecord& record : history.steps) chart.line.add(record.step, measure(record));
  if (const int64_t left_out = chart.line.left_out() + chart.points.left_out(); left_out > 0) {
    notes += fmt::format("<small>{} not finite, left out</small>", with_commas(left_out));
  }
  return fmt::format("<figure><figcaption><span>{}</span>{}</figcaption>\n{}</figure>\n", chart.title, notes,
                     svg_chart(chart, history.steps.back().step));
}

std::string load_charts(const TrainingHistory& history) {
  if (!history.steps.back().experts) return "";
  const auto chart = [&](std::string_view title, const char* unit, auto ExpertLoad::* field) {
    const auto measure = [=](const StepRecord& step) { return step.experts ? (*step.experts).*field * 1.0 : NAN; };
    return figure({.title = title, .width = 450, .height = 200, .smoothed = true}, history, measure,
                  fmt::format("<small>{}</small>", unit));
  };
  return "<div class=\"charts\">\n" + chart("Busiest expert", "times an even share", &ExpertLoad::busiest) +
         chart("Idle experts", "in all layers", &ExpertLoad::idle) + "</div>\n";
}

std::string curves(const TrainingHistory& history) {
  Chart loss = {.title = "Loss", .width = 960, .height = 360, .logarithmic = true, .smoothed = true};
  for (const ValidationRecord& record : history.validations) loss.points.add(record.step, record.loss);
  std::string legend =
      R"(<small>nats per token</small><small class="key raw">each step</small><small class="key">smoothed</small>)";
  if (!history.validations.empty()) legend += R"(<small class="key point">validation</small>)";

  const auto small = [&](Chart chart, double StepRecord::* field) {
    chart.width = 290;
    chart.height = 200;
    return figure(std::move(chart), history, field);
  };
  return figure(std::move(loss), history, &StepRecord::loss, legend) + "<div class=\"charts\">\n" +
         small({.title = "Learning rate"}, &StepRecord::lr) +
         small({.title = "Gradient norm", .logarithmic = true, .smoothed = true}, &StepRecord::grad_norm) +
         small({.title = "Tokens a second", .smoothed = true}, &StepRecord::tokens_per_second) + "</div>\n";
}

// Evenly spread over the run, the newest first.
std::vector<Fact> chosen_samples(std::span<const SampleRecord> samples) {
  constexpr size_t kMost = 12;
  const size_t count = std::min(samples.size(), kMost);
  std::vector<Fact> chosen;
  for (size_t i = count; i-- > 0;) {
    const SampleRecord& sample = samples[i * (samples.size() - 1) / std::max<size_t>(count - 1, 1)];
    chosen.push_back({"Step " + with_commas(sample.step), sample.text});
  }
  return chosen;
}

}  // namespace

void write_report(const Path& path, std::string_view title, std::span<const Fact> facts,
                  const TrainingHistory& history) {
  std::string html = fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<header><p>Treadle training report</p><h1>{0}</h1></header>
)",
                                 escaped(title), kStyleSheet);
  html += history.steps.empty()
              ? "<p class=\"card\">No step was taken.</p>\n"
              : definitions("figures", headline_figures(history)) + curves(history) + load_charts(history);
  html += section("The run", "card rows", facts);
  html += section("Samples", "card rows samples", chosen_samples(history.samples));
  write_file(path, html + "</body>\n</html>\n");
}

}  // namespace treadle
