#include "train/summary.h"

#include <fmt/ranges.h>

#include "core/machine.h"
#include "core/units.h"
#include "models/adapter.h"

namespace treadle {
namespace {

std::string counted(double count, std::string_view noun) {
  return fmt::format("{} {}{}", count < 1000 ? fmt::format("{:g}", count) : format_count(count), noun,
                     count == 1 ? "" : "s");
}

std::string describe_data(const TrainingData& data) {
  const DataCounts& counts = data.training->counts();
  std::string text = fmt::format("{} from {} in {}", counted(data.training->size(), "token"),
                                 counted(counts.examples, data.training->has_examples() ? "example" : "document"),
                                 counted(data.files, "file"));
  if (counts.cut > 0) text += fmt::format(" ({} cut)", counts.cut);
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

std::string describe_device(const Backend& backend) {
  const std::string text = fmt::format("{}: {}", backend.id(), backend.description());
  return backend.devices().size() > 1 ? text : fmt::format("{}; {}", text, backend.precision());
}

// The host's figure is for the whole process.
std::string describe_memory(const Trainer& trainer) {
  std::vector<std::string> parts;
  for (const MemoryNeed& need : trainer.memory()) {
    const int64_t bytes = need.needed() + (need.device->uses_host_memory() ? resident_memory() : 0);
    parts.push_back(fmt::format("{} needed, {} available{}", format_bytes(bytes), format_bytes(need.available),
                                trainer.memory().size() > 1 ? " on " + need.device->id() : ""));
  }
  if (trainer.recompute() == Recompute::kLayers) parts.emplace_back("layers are recomputed");
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace

std::string describe_parameters(const Recipe& recipe) {
  if (!recipe.frozen) return format_count(recipe.architecture->parameter_count());
  int64_t trained = 0;
  for (const Parameter& parameter : parameters_without(*recipe.architecture, recipe.frozen->weights)) {
    trained += f32(parameter.shape).size();
  }
  return fmt::format("{} frozen; {} trained, in {}", format_count(recipe.frozen->base->architecture->parameter_count()),
                     format_count(trained), describe(recipe.frozen->adapter->tuning));
}

std::vector<Fact> describe_run(const Recipe& recipe, const TrainingData& data, const Backend& backend,
                               const Trainer& trainer) {
  const Architecture& architecture = *recipe.architecture;
  return {
      {"Data", describe_data(data)},
      {"Model", fmt::format("{}, vocabulary {}", architecture.summary(), architecture.vocab_size())},
      {"Parameters", describe_parameters(recipe)},
      {"Training", describe_training(recipe.settings)},
      {"Device", describe_device(backend)},
      {"Memory", describe_memory(trainer)},
  };
}

}  // namespace treadle
