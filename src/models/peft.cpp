#include "models/peft.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "formats/safetensors.h"
#include "formats/torch_archive.h"
#include "models/adapter_reader.h"
#include "models/config_reader.h"
#include "models/hugging_face.h"
#include "models/hugging_face_layouts.h"
#include "models/tuned_state.h"

namespace treadle {
namespace {

constexpr std::string_view kPeftPrefix = "base_model.model.";
constexpr std::string_view kPeftRows = ".token_adapter.trainable_tokens_delta";  // The rows whole, despite its name.
constexpr std::string_view kStateType = "STATE";
constexpr const char* kBaseKey = "base_model_name_or_path";

std::string module_of(const std::string& tensor) { return tensor.substr(0, tensor.rfind('.')); }
std::string last_word(const std::string& module) { return module.substr(module.rfind('.') + 1); }
std::string peft_name(const std::string& module, std::string_view ending) {
  return fmt::format("{}{}{}", kPeftPrefix, module, ending);
}

// PEFT's rule for the keys of its patterns, apart from regular expressions.
bool names_module(std::string_view key, const std::string& module) {
  return module == key || module.ends_with(fmt::format(".{}", key));
}

bool is_whole_parameter(const Model& base, const StoredTensor& tensor) {
  const auto& [parameter, view] = tensor.parts.front();
  return tensor.parts.size() == 1 && view.is_contiguous() && view.size() == base.weights.at(parameter).type.size();
}

// Adds `sign` times the weight's rows of these tokens.
HostTensor with_base_rows(const HostTensor& rows, const HostTensor& weight, std::span<const Token> tokens, float sign) {
  std::vector<float> values = rows.to_floats();
  std::vector<float> row(weight.type.columns());
  for (size_t i = 0; i < tokens.size(); ++i) {
    weight.read(tokens[i] * std::ssize(row), row);
    for (size_t j = 0; j < row.size(); ++j) values[i * row.size() + j] += sign * row[j];
  }
  return HostTensor::from_floats(rows.type.shape, std::move(values));
}

class PeftSettings {
 public:
  explicit PeftSettings(const Json& json) : json_(json), config_(json) {
    config_.refuse("peft_type", R"("LORA")");
    for (const char* key : {"use_dora", "use_qalora", "lora_bias"}) config_.refuse(key, "false");
    for (const char* key : {"layer_replication", "alora_invocation_tokens", "arrow_config"}) config_.refuse(key);
    const Json start = json.value("init_lora_weights", Json(true));
    require(!start.is_string() || start == "gaussian" || start == "eva" || start == "orthogonal",
            "init_lora_weights {} changed the base too; convert the adapter to plain LoRA as PEFT saves it",
            json_text(start));
    for (const std::string& key : alpha_keys()) {
      require(key.find_first_of("*+?|^$[(\\") == std::string::npos,
              "regular expressions in alpha_pattern, such as \"{}\", are not supported", key);
    }
  }

  float scale(const std::string& module, int64_t rank) const {
    double alpha = config_.number("lora_alpha", 8);
    const std::vector<std::string> keys = alpha_keys();
    const auto own = std::ranges::find_if(keys, [&](const std::string& key) { return names_module(key, module); });
    if (own != keys.end()) alpha = ConfigReader(json_.at("alpha_pattern"), "alpha_pattern.").number(*own);
    return static_cast<float>(alpha /
                              (config_.flag("use_rslora", false) ? std::sqrt(rank) : static_cast<double>(rank)));
  }

  std::vector<Token> tokens(const std::string& module) const {
    constexpr const char* kKey = "trainable_token_indices";
    const Json all = json_.value(kKey, Json());
    if (!all.is_object()) return config_.tokens(kKey);
    for (const auto& [key, ids] : all.items()) {
      if (names_module(key, module)) return ConfigReader(all).tokens(key);
    }
    return {};
  }

 private:
  std::vector<std::string> alpha_keys() const {
    std::vector<std::string> keys;
    if (!config_.has("alpha_pattern")) return keys;
    for (const auto& [key, alpha] : json_.at("alpha_pattern").items()) keys.push_back(key);
    return keys;
  }

  const Json& json_;
  ConfigReader config_;
};

// Rows of one weight, as an adapter of their own.
Adapter read_peft_rows(AdapterReader& reader, const Model& base, const std::string& weight, const std::string& name,
                       const std::vector<Token>& tokens) {
  const Outline& outline = reader.outline();
  const auto exists = [&](Token token) { return token >= 0 && token < base.architecture->vocab_size(); };
  require(std::ranges::all_of(tokens, exists) && std::set(tokens.begin(), tokens.end()).size() == tokens.size(),
          "trainable_token_indices has a token twice, or one that {} lacks", base.source);
  Adapter rows{.tuning = {.rows = tokens}};
  for (const std::string& table : std::set{outline.embedding, outline.head}) {
    const Shape shape = {std::ssize(tokens), outline.width_of(table)};
    rows.weights.try_emplace(row_changes(table),
                             table == weight
                                 ? with_base_rows(reader.take(name, shape), base.weights.at(weight), tokens, -1)
                                 : HostTensor::from_floats(shape, std::vector<float>(f32(shape).size())));
  }
  return rows;
}

void read_peft_tensor(AdapterReader& reader, const Model& base, const PeftSettings& settings,
                      const StoredTensor& stored) {
  const std::string& weight = stored.parts.front().parameter;
  const std::string module = module_of(stored.name);
  if (const std::string name = peft_name(stored.name, ""); reader.has(name)) {
    reader.adapter.replaced[weight] =
        HostTensor::from_floats(base.weights.at(weight).type.shape, reader.take(name, stored.shape).to_floats());
  }
  if (const std::string name = peft_name(module, ".base_layer." + last_word(stored.name)); reader.has(name)) {
    reader.adapter.replaced[weight] = reader.take(name, base.weights.at(weight).type.shape);
  }
  // PEFT saves the tables that it puts LoRA on, changed or not.
  const auto whole = reader.adapter.replaced.find(weight);
  if (whole != reader.adapter.replaced.end() && whole->second.to_floats() == base.weights.at(weight).to_floats()) {
    reader.adapter.replaced.erase(whole);
  }
  if (stored.shape.size() != 2 || !stored.name.ends_with(".weight")) return;
  const Shape shape = reader.product_shape(weight);
  if (const std::string name = peft_name(module, ".lora_A.weight"); reader.has(name)) {
    const HostTensor a = reader.take(name, {-1, shape[1]});
    const HostTensor b = reader.take(peft_name(module, ".lora_B.weight"), {shape[0], a.type.rows()});
    reader.add_low_rank(weight, a, b, settings.scale(module, a.type.rows()));
  }
  if (const std::string name = peft_name(module, ".lora_embedding_A"); reader.has(name)) {
    const HostTensor a = reader.take(name, {-1, shape[0]});
    const HostTensor b = reader.take(peft_name(module, ".lora_embedding_B"), {shape[1], a.type.rows()});
    reader.add_low_rank(weight, transposed(b), transposed(a), settings.scale(module, a.type.rows()));
  }
  const bool is_table = weight == reader.outline().embedding || weight == reader.outline().head;
  if (const std::string name = peft_name(module, kPeftRows); is_table && reader.has(name)) {
    const Adapter rows = read_peft_rows(reader, base, weight, name, settings.tokens(module));
    reader.adapter = combined(base, std::move(reader.adapter), rows);
  }
}

// PEFT may save a tied head's part of an adapter a second time. It unties a table that it trains whole, unless asked.
void drop_tied_copies(const Outline& outline, const Json& config, NamedTensors& tensors) {
  if (!outline.tied_head) return;
  const std::string head = peft_name("lm_head", "");
  const Json saved = config.value("modules_to_save", Json());
  const auto is_table = [&](const Json& key) {
    return key.is_string() && names_module(key.get<std::string>(), module_of(outline.embedding));
  };
  require(std::ranges::none_of(saved, is_table) || tensors.contains(head + ".weight") ||
              config.value("ensure_weight_tying", Json()) == true,
          "modules_to_save changes the embedding and not the head that is tied to it; that is not supported");
  for (const std::string& name : std::views::keys(NamedTensors(tensors))) {
    if (!name.starts_with(head)) continue;
    const auto original = tensors.find(peft_name(module_of(outline.embedding), name.substr(head.size())));
    require(original != tensors.end() && std::ranges::equal(original->second.bytes(), tensors.at(name).bytes()),
            "{} changes a head that is tied to the embedding, and not both alike; that is not supported", name);
    tensors.erase(name);
  }
}

Safetensors read_peft_weights(const Path& folder) {
  const bool pickled = !exists(folder / kAdapterWeightsFile) && exists(folder / kTorchAdapterFile);
  Safetensors file = pickled ? Safetensors{read_torch_archive(folder / kTorchAdapterFile)}
                             : read_safetensors(folder / kAdapterWeightsFile);
  NamedTensors renamed;
  for (auto& [name, tensor] : file.tensors) {  // The text model inside one that also sees images.
    constexpr std::string_view kWrapper = ".language_model";
    const size_t at = name.find(kWrapper);
    renamed[at == std::string::npos ? name : std::string(name).erase(at, kWrapper.size())] = std::move(tensor);
  }
  return {std::move(renamed), std::move(file.metadata)};
}

// By their last words if those name no others, as PEFT's users write them.
Json target_modules(const FileLayout& layout, const std::set<std::string>& modules) {
  std::set<std::string> words;
  for (const std::string& module : modules) words.insert(last_word(module));
  const bool too_wide = std::ranges::any_of(layout.tensors, [&](const StoredTensor& tensor) {
    return words.contains(last_word(module_of(tensor.name))) && !modules.contains(module_of(tensor.name));
  });
  return too_wide ? modules : words;
}

void save_peft(const Model& base, const Adapter& adapter, const Path& folder, Json& config) {
  const Outline outline(*base.architecture);
  const FileLayout layout = hugging_face_layout(*base.architecture);
  NamedTensors tensors;
  std::set<std::string> modules;
  for (const StoredTensor& stored : layout.tensors) {
    const std::string& weight = stored.parts.front().parameter;
    const std::string module = module_of(stored.name);
    require(!adapter.replaced.contains(weight), "the adapter holds {} whole; export it merged", weight);
    if (adapter.weights.contains(row_changes(weight))) {
      tensors[peft_name(module, kPeftRows)] =
          with_base_rows(adapter.weights.at(row_changes(weight)), base.weights.at(weight), adapter.tuning.rows, 1);
      config["trainable_token_indices"][last_word(module)] = adapter.tuning.rows;
    }
    if (!adapter.tuning.low_ranks.contains(weight)) continue;
    require(stored.name.ends_with(".weight") && is_whole_parameter(base, stored),
            "transformers has no linear layer for {}; export it merged", weight);
    const HostTensor& a = adapter.weights.at(low_rank_a(weight));
    const auto [rank, scale] = adapter.tuning.low_ranks.at(weight);
    const HostTensor b = times(adapter.weights.at(low_rank_b(weight)), scale > 0 ? 1 : scale);  // An alpha is positive.
    const bool looks_up = weight == outline.embedding;
    tensors[peft_name(module, looks_up ? ".lora_embedding_A" : ".lora_A.weight")] = looks_up ? transposed(b) : a;
    tensors[peft_name(module, looks_up ? ".lora_embedding_B" : ".lora_B.weight")] = looks_up ? transposed(a) : b;
    const double alpha = static_cast<double>(rank) * (scale > 0 ? scale : 1);
    if (modules.empty()) config.update({{"r", rank}, {"lora_alpha", alpha}});
    if (config["r"] != rank) config["rank_pattern"][module] = rank;
    if (config["lora_alpha"] != alpha) config["alpha_pattern"][module] = alpha;
    if (outline.linear_layers.contains(weight)) config["fan_in_fan_out"] = outline.linear_layers.at(weight).transposed;
    modules.insert(module);
  }
  config["target_modules"] = target_modules(layout, modules);
  std::vector<NamedType> entries;
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor.type});
  write_safetensors(folder / kAdapterWeightsFile, entries, [&](const std::string& name) { return tensors.at(name); },
                    {{"format", "pt"}, {std::string(kBaseSampleKey), base_sample_text(base)}});
}

}  // namespace

bool is_adapter_folder(const Path& path) { return exists(path / kAdapterConfigFile) && !exists(path / kConfigFile); }

std::string adapter_base_name(const Path& folder) {
  const Json config = read_json(folder / kAdapterConfigFile);
  require(config.contains(kBaseKey) && config[kBaseKey].is_string(), "it has no {}", kBaseKey);
  return config[kBaseKey];
}

Adapter load_adapter_folder(const Path& folder, const Model& base) {
  const Path config_file = folder / kAdapterConfigFile;
  require(exists(config_file), "{} is not an adapter: it has no {}", folder.string(), kAdapterConfigFile);
  const Json config = read_json(config_file);
  if (config.contains("peft_type") && config["peft_type"] == kStateType) {
    return load_tuned_state(folder / kTunedStateFile, base, config.value(kBaseSampleKey, ""));
  }
  const PeftSettings settings = naming(config_file, [&] { return PeftSettings(config); });
  Safetensors file = read_peft_weights(folder);
  naming(folder, [&] { drop_tied_copies(Outline(*base.architecture), config, file.tensors); });
  AdapterReader reader(base, file.tensors, folder.string());
  for (const FileLayout& layout : {hugging_face_layout(*base.architecture), base.layout}) {
    for (const StoredTensor& stored : layout.tensors) {
      if (is_whole_parameter(base, stored) && stored.map == nullptr) read_peft_tensor(reader, base, settings, stored);
    }
  }
  return reader.finish(file.metadata[std::string(kBaseSampleKey)]);
}

void save_adapter_folder(const Model& model, const Path& folder) {
  const Model& base = *model.base;
  const Adapter& adapter = *model.adapter;
  require(adapter.tuning.steered_layers.empty(), "an adapter's folder cannot hold a control vector");
  Json config = {{"peft_type", "LORA"}, {"task_type", "CAUSAL_LM"}, {kBaseKey, base.source}};
  make_folder(folder);
  if (adapter.tuning.has_starts) {
    save_tuned_state(model, folder / kTunedStateFile);
    config.update({{"peft_type", kStateType}, {kBaseSampleKey, base_sample_text(base)}});
  } else {
    save_peft(base, adapter, folder, config);
  }
  if (model.tokenizer) model.tokenizer->save_hugging_face(folder);
  if (!model.end_tokens.empty()) write_json(folder / kGenerationConfigFile, {{"eos_token_id", model.end_tokens}});
  write_json(folder / kAdapterConfigFile, config);
}

}  // namespace treadle
