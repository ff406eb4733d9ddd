#include "models/hugging_face.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "formats/safetensors.h"
#include "formats/torch_archive.h"
#include "models/config_reader.h"
#include "models/hugging_face_layouts.h"
#include "models/stored_weights.h"

namespace treadle {
namespace {

constexpr std::string_view kWeightsFile = "model.safetensors";
constexpr std::string_view kTorchWeightsFile = "pytorch_model.bin";
constexpr std::string_view kEndTokensKey = "eos_token_id";

std::set<std::string> read_shard_names(const Path& path) {
  // It has a key for every tensor: too many for the order-keeping Json.
  const auto index = nlohmann::json::parse(read_file(path), nullptr, /*allow_exceptions=*/false);
  const auto shards = index.find("weight_map");
  require(shards != index.end() && shards->is_object(), "{} is not JSON with a \"weight_map\"", path.string());
  std::set<std::string> names;
  for (const auto& shard : *shards) {
    require(shard.is_string() && !Path(shard.get<std::string>()).has_parent_path(),
            "{} names a shard that is not a file beside it", path.string());
    names.insert(shard.get<std::string>());
  }
  return names;
}

NamedTensors read_tensors(const Path& folder) {
  const WeightFiles files = find_weight_files(folder, [&](std::string_view name) { return exists(folder / name); });
  NamedTensors tensors;
  for (const std::string& name : files.names) {
    NamedTensors shard = files.pickled ? read_torch_archive(folder / name) : read_safetensors(folder / name).tensors;
    tensors.merge(shard);
    if (!shard.empty()) fail("{} has the tensor {} in two shards", folder.string(), shard.begin()->first);
  }
  return tensors;
}

// Some writers save a tied head too, or only that.
void drop_tied_head(const Architecture& architecture, const FileLayout& layout, NamedTensors& tensors) {
  const std::vector<Parameter> parameters = architecture.parameters();
  const bool tied = !std::ranges::contains(parameters, Role::kHead, &Parameter::role);
  const auto head = tensors.find("lm_head.weight");
  if (!tied || head == tensors.end()) return;
  const Parameter& table = *std::ranges::find(parameters, Role::kEmbedding, &Parameter::role);
  const auto [original, only_copy] = tensors.try_emplace(layout(table).name, head->second);
  if (only_copy || std::ranges::equal(original->second.bytes(), head->second.bytes())) tensors.erase(head);
}

}  // namespace

std::vector<Token> read_end_tokens(const Path& folder) {
  std::vector<Token> tokens;
  for (const Path& path : {folder / kConfigFile, folder / kGenerationConfigFile}) {
    if (!exists(path)) continue;
    const Json config = read_json(path);
    try {
      const ConfigReader outer(config);
      for (const ConfigReader& reader : {outer, outer.object("text_config").value_or(outer)}) {
        for (const Token token : reader.tokens(kEndTokensKey)) add_end_token(tokens, token);
      }
    } catch (const Error& error) {
      fail("{}: {}", path.string(), error.what());
    }
  }
  return tokens;
}

void save_hugging_face(const Architecture& architecture, const TensorSource& weights, const Tokenizer* tokenizer,
                       std::vector<Token> end_tokens, const Path& folder, DType dtype) {
  constexpr std::array<std::string_view, 3> kTypeNames = {"float32", "bfloat16", "float16"};  // By DType.
  Json config = architecture.config();
  config["dtype"] = config["torch_dtype"] = kTypeNames.at(static_cast<size_t>(dtype));  // Newer and older spelling.
  if (tokenizer != nullptr) {
    config["bos_token_id"] = tokenizer->bos() ? Json(*tokenizer->bos()) : Json();
    if (const std::optional<Token> eos = tokenizer->eos()) add_end_token(end_tokens, *eos);
  }
  config[kEndTokensKey] = end_tokens.empty() ? Json() : end_tokens.size() == 1 ? Json(end_tokens[0]) : Json(end_tokens);

  const FileLayout layout = hugging_face_layout(architecture);
  std::vector<NamedType> entries;
  entries.reserve(layout.tensors.size());
  for (const StoredTensor& tensor : layout.tensors) entries.push_back({tensor.name, {dtype, tensor.shape}});
  make_folder(folder);
  write_safetensors(folder / kWeightsFile, entries, stored_source(layout, weights), {{"format", "pt"}});
  if (tokenizer != nullptr) tokenizer->save_hugging_face(folder);
  write_json(folder / kConfigFile, config);
}

WeightFiles find_weight_files(const Path& folder, const std::function<bool(std::string_view name)>& is_there) {
  for (const std::string_view whole : {kWeightsFile, kTorchWeightsFile}) {
    const bool pickled = whole == kTorchWeightsFile;
    const std::string index = fmt::format("{}.index.json", whole);
    if (is_there(whole)) return {{std::string(whole)}, pickled};
    if (is_there(index)) return {read_shard_names(folder / index), pickled};
  }
  fail("{} has no {} or {}, nor an index of their shards", folder.string(), kWeightsFile, kTorchWeightsFile);
}

Model load_hugging_face(const Path& folder) {
  require(exists(folder / kConfigFile), "{} is not a model: it has no {}", folder.string(), kConfigFile);
  Json config = read_json(folder / kConfigFile);
  NamedTensors tensors = read_tensors(folder);
  add_unstated_sizes(config, tensors);
  Model model{.architecture = make_architecture(config, (folder / kConfigFile).string()),
              .end_tokens = read_end_tokens(folder)};
  model.layout = hugging_face_layout(*model.architecture, tensors);
  drop_tied_head(*model.architecture, model.layout, tensors);
  model.weights = take_weights(*model.architecture, model.layout, std::move(tensors), folder.string());
  return model;
}

void save_hugging_face(const Model& model, const Path& folder, DType dtype) {
  const auto weights = [&](const std::string& name) { return model.weights.at(name); };
  save_hugging_face(*model.architecture, weights, model.tokenizer.get(), model.end_tokens, folder, dtype);
}

}  // namespace treadle
