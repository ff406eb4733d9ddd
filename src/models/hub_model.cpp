#include "models/hub_model.h"

#include <algorithm>
#include <array>

#include "hub/choice.h"
#include "hub/name.h"
#include "hub/repository.h"
#include "models/hugging_face.h"
#include "models/peft.h"
#include "models/rwkv_pth.h"
#include "text/tokenizer_files.h"

namespace treadle {
namespace {

// Returns whether the repository has it.
bool fetch_if_listed(Repository& repository, std::string_view name) {
  const std::string file(name);
  if (repository.has(file)) repository.fetch(file);
  return repository.has(file);
}

Path fetch_folder(Repository& repository, ModelPart part) {
  const bool is_adapter = !repository.has(std::string(kConfigFile)) && fetch_if_listed(repository, kAdapterConfigFile);
  // A model that cannot run is refused before its weights are fetched.
  if (part == ModelPart::kAll && !is_adapter) read_architecture(repository.fetch(std::string(kConfigFile)));
  for (const std::string_view name : {kTokenizerConfigFile, kChatTemplateFile, kJsonTemplateFile, kToolTemplateFile}) {
    fetch_if_listed(repository, name);
  }
  for (const std::string_view name : {kTokenizerFile, kSentencePieceFile, kTiktokenFile, kWorldFile}) {
    if (fetch_if_listed(repository, name)) break;
  }
  if (part == ModelPart::kAll) fetch_if_listed(repository, kGenerationConfigFile);
  if (part == ModelPart::kAll && is_adapter) {
    for (const std::string_view name : {kAdapterWeightsFile, kTorchAdapterFile, kTunedStateFile}) {
      if (fetch_if_listed(repository, name)) break;
    }
  } else if (part == ModelPart::kAll) {
    const auto is_there = [&](std::string_view name) { return fetch_if_listed(repository, name); };
    for (const std::string& name : find_weight_files(repository.snapshot(), is_there).names) repository.fetch(name);
  }
  return repository.snapshot();
}

Path fetch_single_model(Repository& repository, const std::string& choice) {
  const std::vector<std::string> files = choose_model_files(repository.files(), choice);
  for (const std::string& file : files) repository.fetch(file);
  const Path first = files.front();
  if (first.extension() == ".pth") fetch_if_listed(repository, rwkv_pth_tokenizer_path(first).string());
  return repository.snapshot() / first;
}

// Repositories of GGUF files often have a config.json too.
bool is_model_folder(const Repository& repository) {
  const auto any_ends_with = [&](std::string_view ending) {
    return std::ranges::any_of(repository.files(), [&](const std::string& file) { return file.ends_with(ending); });
  };
  if (repository.has(std::string(kAdapterConfigFile))) return true;
  if (any_ends_with(".gguf") || any_ends_with(".pth")) {
    return repository.has(std::string(kConfigFile)) && (any_ends_with(".safetensors") || any_ends_with(".bin"));
  }
  return true;
}

Path fetch_model(const HubName& name, ModelPart part) {
  Repository repository(name.repository, HubSettings::from_environment());
  try {
    Path path = name.choice.empty() && is_model_folder(repository) ? fetch_folder(repository, part)
                                                                   : fetch_single_model(repository, name.choice);
    // A tokenizer alone must not displace a snapshot that has weights.
    if (part == ModelPart::kAll || repository.kept_commit().empty()) repository.keep();
    return path;
  } catch (const Error& error) {
    if (repository.problem().empty()) throw;
    fail("{}, and the cached copy will not do: {}", repository.problem(), error.what());
  }
}

bool is_named_like_a_file(const Path& path) {
  constexpr std::array kEndings = {".gguf", ".pth", ".pt", ".bin", ".safetensors", ".json"};
  return std::ranges::contains(kEndings, path.extension().string());
}

}  // namespace

Path locate_model(const Path& source, ModelPart part) {
  if (exists(source)) return source;
  // A mistyped path must not be sent to a server, nor fetch a stranger's model.
  const std::string text = source.string();
  const std::optional<HubName> name = HubName::parse(text);
  require(name && (!name->choice.empty() || !is_named_like_a_file(source)), "there is no model at {}", text);
  require(text.size() > name->repository.size() || !is_directory(source.parent_path()),
          "there is no model at {0}; if you mean the Hub's, and not one in the folder {1}, give \"{0}:\"", text,
          source.parent_path().string());
  try {
    return fetch_model(*name, part);
  } catch (const Error& error) {
    fail("{} is not a path here, and as a Hub name: {}", text, error.what());
  }
}

}  // namespace treadle
