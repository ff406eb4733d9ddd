#include "train/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <tuple>

#include "formats/safetensors.h"
#include "models/adapter.h"
#include "models/outline.h"
#include "train/run_folder.h"

namespace treadle {
namespace {

constexpr std::string_view kFormatVersion = "1";

Json describe_frozen(const Model& frozen) {
  const Tuning& tuning = frozen.adapter->tuning;
  Json json = {{"base", frozen.base->source},
               {"base_sample", weight_sample(*frozen.base)},
               {"rows", tuning.rows},
               {"has_starts", tuning.has_starts},
               {"low_ranks", Json::array()}};
  for (const auto& [name, form] : tuning.low_ranks) json["low_ranks"].push_back({name, form.rank, form.scale});
  return json;
}

Model load_frozen(const Json& json, const std::optional<Path>& moved, const std::string& origin) {
  const Path source = moved.value_or(json.at("base").get<std::string>());
  const Model base = naming("the run's base, which -m can name anew", [&] { return load_model(source); });
  require(!base.base && weight_sample(base) == json.at("base_sample").get<std::vector<float>>(),
          "{} is not the base that this run began with; name that with -m", source.string());
  const Outline outline(*base.architecture);
  Tuning tuning{.rows = json.at("rows"), .has_starts = json.at("has_starts")};
  bool fits =
      std::ranges::all_of(tuning.rows, [&](Token id) { return id >= 0 && id < base.architecture->vocab_size(); });
  for (const Json& entry : json.at("low_ranks")) {
    const Tuning::LowRank form = tuning.low_ranks[entry.at(0)] = {entry.at(1), entry.at(2)};
    fits &= outline.linear_layers.contains(entry.at(0)) && form.rank > 0 && form.rank <= kHighestRank;
  }
  require(fits, "{} is damaged: its adapter does not fit its base", origin);
  return adapted(base, {tuning});
}

}  // namespace

TrainerOptions Recipe::trainer() const {
  return {settings.pass_tokens(), settings.optimizer, settings.recompute, frozen ? frozen->weights : Weights()};
}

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
  Metadata metadata = {{"format_version", std::string(kFormatVersion)},
                       {"config", json_text(recipe.architecture->config())},
                       {"settings", json_text(to_json(recipe.settings, progress))},
                       {"end_tokens", json_text(recipe.end_tokens)}};
  if (recipe.frozen) metadata["adapter"] = json_text(describe_frozen(*recipe.frozen));
  write_safetensors(checkpoint_file(run), entries, finite_values, metadata);
}

Checkpoint::Checkpoint(const Path& run, const std::optional<Path>& base) : file(checkpoint_file(run)) {
  Safetensors stored = read_safetensors(file);
  Metadata& metadata = stored.metadata;
  const std::string origin = file.string();
  const std::string version = metadata["format_version"];
  require(version == kFormatVersion, "{} has format version \"{}\", and this release reads version {}; use a newer one",
          origin, version, kFormatVersion);
  require(!base || metadata.contains("adapter"), "--model cannot go with --resume, unless the run tunes an adapter");
  std::tie(recipe.settings, progress) = settings_from_json(parse_json(metadata["settings"], origin), origin);
  try {
    if (metadata.contains("end_tokens")) parse_json(metadata["end_tokens"], origin).get_to(recipe.end_tokens);
    if (metadata.contains("adapter")) {
      recipe.frozen = std::make_shared<Model>(load_frozen(parse_json(metadata["adapter"], origin), base, origin));
    }
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", origin, error.what());
  }
  recipe.architecture =
      recipe.frozen ? recipe.frozen->architecture : make_architecture(parse_json(metadata["config"], origin), origin);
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
