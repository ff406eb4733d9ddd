#include "train/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <tuple>

#include "formats/safetensors.h"
#include "train/run_folder.h"

namespace treadle {
namespace {

constexpr std::string_view kFormatVersion = "1";

}  // namespace

void save_checkpoint(const Path& run, const Recipe& recipe, const Progress& progress, Backend& backend,
                     const Trainer& trainer) {
  const std::map<std::string, Tensor> state = trainer.state();
  std::vector<NamedType> entries;
  entries.reserve(state.size());
  for (const auto& [name, tensor] : state) entries.push_back({name, tensor.type});
  const auto finite_values = [&](const std::string& name) {
    const Tensor& tensor = state.at(name);
    std::vector<float> values = backend.read(tensor);
    require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
            "training diverged by step {}: {} is not finite, and was not saved. Try a lower --lr", progress.step, name);
    return HostTensor::from_floats(tensor.type.shape, std::move(values));
  };
  make_folder(checkpoint_folder(run));
  if (!exists(checkpoint_file(run))) recipe.tokenizer->save_hugging_face(checkpoint_folder(run));
  write_safetensors(checkpoint_file(run), entries, finite_values,
                    {{"format_version", std::string(kFormatVersion)},
                     {"config", json_text(recipe.architecture->config())},
                     {"settings", json_text(to_json(recipe.settings, progress))}});
}

Checkpoint::Checkpoint(const Path& run) : file(checkpoint_file(run)) {
  Safetensors stored = read_safetensors(file);
  const std::string origin = file.string();
  const std::string& version = stored.metadata["format_version"];
  require(version == kFormatVersion, "{} has format version \"{}\", and this release reads version {}; use a newer one",
          origin, version, kFormatVersion);
  std::tie(recipe.settings, progress) = settings_from_json(parse_json(stored.metadata["settings"], origin), origin);
  recipe.architecture = make_architecture(parse_json(stored.metadata["config"], origin), origin);
  recipe.tokenizer = load_tokenizer(checkpoint_folder(run));
  tensors = std::move(stored.tensors);
}

void Checkpoint::restore(Backend& backend, const Trainer& trainer) const {
  for (const auto& [name, tensor] : trainer.state()) {
    const auto found = tensors.find(name);
    require(found != tensors.end() && found->second.type == tensor.type, "{} is damaged: it has no {} of type {}",
            file.string(), name, format_as(tensor.type));
    upload(backend, tensor, found->second);
  }
}

}  // namespace treadle
