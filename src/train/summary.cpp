#include "train/summary.h"

#include <fmt/format.h>

#include "core/units.h"

namespace treadle {
namespace {

std::string counted(double count, std::string_view noun) {
  return fmt::format("{} {}{}", count < 1000 ? fmt::format("{:g}", count) : format_count(count), noun,
                     count == 1 ? "" : "s");
}

std::string describe_data(const TrainingData& data) {
  const DataCounts& counts = data.training.counts();
  std::string text = fmt::format("{} from {} in {}", counted(data.training.size(), "token"),
                                 counted(counts.examples, "document"), counted(data.files, "file"));
  if (counts.dropped > 0) text += fmt::format(" ({} dropped)", counts.dropped);
  return text + (data.validation ? fmt::format("; {} held out", format_count(data.validation->size()))
                                 : "; too few to hold any out");
}

std::string describe_training(const Settings& settings) {
  const Length& length = settings.length;
  return fmt::format("{}; {}{} x {} tokens a step; {} at {:.2g}",
                     length.steps > 0    ? counted(length.steps, "step")
                     : length.epochs > 0 ? counted(length.epochs, "epoch")
                                         : format_duration(length.seconds),
                     settings.accumulate > 1 ? fmt::format("{} x ", settings.accumulate) : "", settings.batch_size,
                     settings.seq_len, settings.optimizer.kind, settings.schedule.peak);
}

}  // namespace

std::vector<Fact> describe_run(const Recipe& recipe, const TrainingData& data, const Backend& backend,
                               Recompute recompute, int64_t memory_bytes) {
  const Architecture& architecture = *recipe.architecture;
  return {
      {"Data", describe_data(data)},
      {"Model", fmt::format("{}, vocabulary {}", architecture.summary(), architecture.vocab_size())},
      {"Parameters", format_count(architecture.parameter_count())},
      {"Training", describe_training(recipe.settings)},
      {"Device", fmt::format("{}: {}; {}", backend.id(), backend.description(), backend.precision())},
      {"Memory",
       fmt::format("{} needed, {} available{}", format_bytes(memory_bytes), format_bytes(backend.available_bytes()),
                   recompute == Recompute::kLayers ? "; layers are recomputed" : "")},
  };
}

}  // namespace treadle
