#include "report/metrics_log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"

namespace treadle {
namespace {

std::string line_of(const StepOutcome& outcome) {
  const StepRecord& record = outcome.record;
  Json line = {{"step", record.step},           {"epoch", record.epoch},
               {"loss", record.loss},           {"lr", record.lr},
               {"grad_norm", record.grad_norm}, {"tokens_per_second", record.tokens_per_second},
               {"tokens", record.tokens},       {"seconds", record.seconds}};
  if (record.experts) {
    line["busiest_expert"] = record.experts->busiest;
    line["idle_experts"] = record.experts->idle;
  }
  if (outcome.validation) {
    line["val_loss"] = outcome.validation->loss;
    line["val_bits_per_byte"] = outcome.validation->bits_per_byte;
  }
  if (outcome.sample) line["sample"] = outcome.sample->text;
  return json_text(line) + '\n';
}

StepOutcome outcome_of(std::string_view text, const std::string& origin) {
  const Json line = parse_json(text, origin);
  const auto whole = [&](const char* key) {
    require(line.contains(key) && line[key].is_number_integer(), "{} has no whole number \"{}\"", origin, key);
    return line[key].get<int64_t>();
  };
  const auto real = [&](const char* key) {
    require(line.contains(key) && (line[key].is_number() || line[key].is_null()), "{} has no number \"{}\"", origin,
            key);
    return line[key].is_null() ? std::numeric_limits<double>::quiet_NaN() : line[key].get<double>();
  };
  const int64_t step = whole("step");
  StepOutcome outcome = {{step, whole("epoch"), real("loss"), real("lr"), real("grad_norm"), real("tokens_per_second"),
                          whole("tokens"), real("seconds")}};
  if (line.contains("busiest_expert")) outcome.record.experts = {real("busiest_expert"), whole("idle_experts")};
  if (line.contains("val_loss")) outcome.validation = {step, real("val_loss"), real("val_bits_per_byte")};
  if (line.contains("sample")) {
    require(line["sample"].is_string(), "{} has a \"sample\" that is not text", origin);
    outcome.sample = {step, line["sample"].get<std::string>()};
  }
  return outcome;
}

// Adds the whole lines up to `last_step` to `history`, and returns their length in bytes. What follows that step's
// line is never parsed: it was not synced, so a power cut may have left anything there.
size_t read_lines(const Path& path, int64_t last_step, TrainingHistory& history) try {
  const MappedFile file(path);
  const std::string_view text = file.text();
  size_t kept = 0;
  for (int64_t step = 0; step < last_step;) {
    const size_t end = text.find('\n', kept);
    if (end == std::string_view::npos) break;
    const StepOutcome outcome = outcome_of(text.substr(kept, end - kept),
                                           fmt::format("line {} of {}", history.steps.size() + 1, path.string()));
    step = outcome.record.step;
    if (step > last_step) break;
    history.add(outcome);
    kept = end + 1;
  }
  return kept;
} catch (const Error& error) {
  fail("{}; mend the file, or remove it to go on without the earlier curves", error.what());
}

}  // namespace

MetricsLog::MetricsLog(const Path& path, int64_t last_step)
    : path_(path), file_(path, O_WRONLY | O_CREAT | O_APPEND, "write") {
  const size_t kept = read_lines(path, last_step, history_);
  if (::ftruncate(file_.number(), static_cast<off_t>(kept)) != 0) fail_with_errno("write", path_);
}

void MetricsLog::append(const StepOutcome& outcome) {
  if (!file_.write(line_of(outcome))) fail_with_errno("write", path_);
  history_.add(outcome);
}

void MetricsLog::sync() const {
  if (::fsync(file_.number()) != 0) fail_with_errno("write", path_);
}

}  // namespace treadle
