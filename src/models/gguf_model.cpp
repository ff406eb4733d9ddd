#include "models/gguf_model.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "formats/gguf.h"
#include "formats/gguf_writer.h"
#include "models/gguf_descriptions.h"
#include "models/gguf_layouts.h"
#include "models/stored_weights.h"
#include "text/gguf_vocabulary.h"

namespace treadle {
namespace {

struct GgufFamily {
  std::string_view architecture;  // In general.architecture.
  std::string_view model_type;
  Json (*config)(const GgufHeader&);
  GgufDescription (*describe)(const Architecture&);
  GgufArrangement arrange;
};

constexpr auto kGgufFamilies = std::to_array<GgufFamily>({
    {"llama", "llama", llama_from_gguf, describe_llama, arrange_gguf_llama},
    {"qwen2", "qwen2", qwen_from_gguf, describe_qwen2},
    {"qwen3", "qwen3", qwen_from_gguf, describe_qwen3},
    {"qwen3moe", "qwen3_moe", qwen3_moe_from_gguf, describe_qwen3_moe},
    {"gemma2", "gemma2", gemma2_from_gguf, describe_gemma2, arrange_gguf_gemma2},
    {"gpt2", "gpt2", gpt2_from_gguf, describe_gpt2, arrange_gguf_gpt2},
    {"rwkv7", "rwkv7", rwkv7_from_gguf, describe_rwkv, arrange_gguf_rwkv7},
    {"arwkv7", "rwkv_hybrid", arwkv7_from_gguf, describe_rwkv, arrange_gguf_rwkv7},
    {"kimi-linear", "kimi_linear", kimi_linear_from_gguf, describe_kimi_linear, arrange_gguf_kimi_linear},
    {"qwen35", "qwen3_5_text", qwen35_from_gguf, describe_qwen35, arrange_gguf_qwen35},
    {"qwen35moe", "qwen3_5_moe_text", qwen35_from_gguf, describe_qwen35, arrange_gguf_qwen35},
});

const GgufFamily& gguf_family_of(const Gguf& gguf) {
  const Json general = gguf.metadata("general.");
  const ConfigReader keys(general, "general.");
  require(keys.text("type", "") != "adapter", "it is an adapter; give its base with -m, and it with --lora");
  require(keys.text("architecture") != "controlvector",
          "it is a control vector; give a model with -m, and it with --control-vector");
  keys.refuse("type", R"("model")");
  std::vector<std::string_view> names;
  names.reserve(kGgufFamilies.size());
  for (const GgufFamily& family : kGgufFamilies) names.push_back(family.architecture);
  return kGgufFamilies[keys.choice("architecture", names, keys.text("architecture"))];
}

const GgufFamily& gguf_family_of(const Architecture& architecture) {
  const std::string type = architecture.config().at("model_type");
  const auto* family = std::ranges::find(kGgufFamilies, type == "mistral" ? "llama" : type, &GgufFamily::model_type);
  require(family != kGgufFamilies.end(), "it has no architecture for the model_type {}", type);
  return *family;
}

constexpr std::array<std::string_view, 3> kEndTokenKinds = {"eos", "eot", "eom"};

std::vector<Token> gguf_end_tokens(const Gguf& gguf) {
  std::vector<Token> tokens;
  for (const std::string_view kind : kEndTokenKinds) {
    const std::string prefix = fmt::format("tokenizer.ggml.{}_token_", kind);
    const Json keys = gguf.metadata(prefix);
    for (const Token token : ConfigReader(keys, prefix).tokens("id")) add_end_token(tokens, token);
  }
  return tokens;
}

// The keys under "tokenizer.".
Json vocabulary_keys(const Model& model) {
  const int64_t size = model.architecture->vocab_size();
  Json keys = model.tokenizer ? gguf_metadata(*model.tokenizer, size) : Json{{"ggml.model", "none"}};
  std::vector<Token> ends = model.end_tokens;
  std::erase_if(ends, [&](Token token) { return token >= size; });
  const auto key = [](std::string_view kind) { return fmt::format("ggml.{}_token_id", kind); };
  for (const std::string_view kind : kEndTokenKinds) std::erase(ends, keys.value(key(kind), -1));
  for (auto next = ends.begin(); const std::string_view kind : kEndTokenKinds) {
    if (next != ends.end() && !keys.contains(key(kind))) keys[key(kind)] = *next++;
  }
  return keys;
}

void add_under(const std::string& prefix, const Json& keys, Json& metadata) {
  for (const auto& [key, value] : keys.items()) metadata[prefix + key] = value;
}

void copy_tied_head(FileLayout& layout) {
  if (std::ranges::contains(layout.tensors, "output.weight", &StoredTensor::name)) return;
  StoredTensor head = *std::ranges::find(layout.tensors, "token_embd.weight", &StoredTensor::name);
  head.name = "output.weight";
  layout.tensors.push_back(std::move(head));
}

constexpr const char* kGgufRefusal = "llama.cpp would not run this model as it is";

}  // namespace

Model load_gguf(const Path& file) {
  const Gguf gguf(file);
  const GgufFamily family = naming(file, [&] { return gguf_family_of(gguf); });
  const std::string prefix = fmt::format("{}.", family.architecture);
  const Json keys = gguf.metadata(prefix);
  const GgufHeader header{ConfigReader(keys, prefix), gguf.tensors()};
  Json config = {{"model_type", family.model_type}};
  config.update(naming(file, [&] { return family.config(header); }));

  Model model{.architecture = make_architecture(config, file.string()),
              .end_tokens = naming(file, [&] { return gguf_end_tokens(gguf); })};
  model.layout = gguf_layout(*model.architecture, header, family.arrange);
  model.weights = take_weights(*model.architecture, model.layout, gguf.tensors(), file.string());
  return model;
}

std::shared_ptr<const Tokenizer> load_gguf_tokenizer(const Path& file) {
  const Json keys = Gguf(file, Gguf::Extent::kMetadata).metadata("tokenizer.");
  return naming(file, [&] { return tokenizer_from_gguf(keys); });
}

GgufForm gguf_form(const Architecture& architecture) {
  return naming(kGgufRefusal, [&] {
    const GgufFamily& family = gguf_family_of(architecture);
    const GgufDescription description = family.describe(architecture);
    const GgufHeader header{ConfigReader(description.keys), description.extra_tensors};
    return GgufForm{family.architecture, gguf_layout(architecture, header, family.arrange)};
  });
}

void save_gguf(const Model& model, const Path& file, const GgufMix* mix, int threads) {
  const Architecture& architecture = *model.architecture;
  const GgufFamily family = naming(kGgufRefusal, [&] { return gguf_family_of(architecture); });
  const GgufDescription description = naming(kGgufRefusal, [&] { return family.describe(architecture); });
  const NamedTensors& extra = description.extra_tensors;
  const GgufHeader header{ConfigReader(description.keys), extra};
  FileLayout layout = gguf_layout(architecture, header, family.arrange);
  if (description.copies_tied_head) copy_tied_head(layout);

  Json metadata = {{"general.architecture", family.architecture},
                   {"general.type", "model"},
                   {"general.name", file.stem().string()},
                   {"general.quantization_version", 2}};
  if (mix != nullptr) metadata["general.file_type"] = mix->file_type;
  add_under(fmt::format("{}.", family.architecture), description.keys, metadata);
  add_under("tokenizer.", vocabulary_keys(model), metadata);

  const TensorSource stored = stored_source(layout, [&](const std::string& name) { return model.weights.at(name); });
  std::vector<NamedType> entries;
  entries.reserve(layout.tensors.size() + extra.size());
  for (const StoredTensor& tensor : layout.tensors) entries.push_back({tensor.name, stored(tensor.name).type});
  for (const auto& [name, tensor] : extra) entries.push_back({name, tensor.type});
  choose_encodings(entries, mix, header.layers(), header.keys.count("expert_count", 0));
  const auto source = [&](const std::string& name) { return extra.contains(name) ? extra.at(name) : stored(name); };
  write_gguf(file, metadata, entries, source, threads);
}

}  // namespace treadle
