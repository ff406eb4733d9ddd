#include "models/gguf_model.h"

#include <array>
#include <nlohmann/json.hpp>

#include "formats/gguf.h"
#include "models/gguf_layouts.h"
#include "models/stored_weights.h"

namespace treadle {
namespace {

struct GgufFamily {
  std::string_view architecture;  // In general.architecture.
  std::string_view model_type;
  Json (*config)(const GgufHeader&);
  GgufArrangement arrange;
};

constexpr auto kGgufFamilies = std::to_array<GgufFamily>({
    {"llama", "llama", llama_from_gguf, arrange_gguf_llama},
    {"qwen2", "qwen2", qwen_from_gguf},
    {"qwen3", "qwen3", qwen_from_gguf},
    {"qwen3moe", "qwen3_moe", qwen3_moe_from_gguf},
    {"gemma2", "gemma2", gemma2_from_gguf, arrange_gguf_gemma2},
    {"gpt2", "gpt2", gpt2_from_gguf, arrange_gguf_gpt2},
    {"rwkv7", "rwkv7", rwkv7_from_gguf, arrange_gguf_rwkv7},
    {"arwkv7", "rwkv_hybrid", arwkv7_from_gguf, arrange_gguf_rwkv7},
    {"kimi-linear", "kimi_linear", kimi_linear_from_gguf, arrange_gguf_kimi_linear},
    {"qwen35", "qwen3_5_text", qwen35_from_gguf, arrange_gguf_qwen35},
    {"qwen35moe", "qwen3_5_moe_text", qwen35_from_gguf, arrange_gguf_qwen35},
});

const GgufFamily& gguf_family_of(const Gguf& gguf) {
  const Json split = gguf.metadata("split.");
  require(ConfigReader(split, "split.").count("count", 1) <= 1,
          "it is one part of a split model, which is not supported");
  const Json general = gguf.metadata("general.");
  const ConfigReader keys(general, "general.");
  keys.refuse("type", R"("model")");
  std::vector<std::string_view> names;
  names.reserve(kGgufFamilies.size());
  for (const GgufFamily& family : kGgufFamilies) names.push_back(family.architecture);
  return kGgufFamilies[keys.choice("architecture", names, keys.text("architecture"))];
}

std::vector<Token> gguf_end_tokens(const Gguf& gguf) {
  std::vector<Token> tokens;
  for (const std::string_view kind : {"eos", "eot", "eom"}) {
    const std::string prefix = fmt::format("tokenizer.ggml.{}_token_", kind);
    const Json keys = gguf.metadata(prefix);
    for (const Token token : ConfigReader(keys, prefix).tokens("id")) add_end_token(tokens, token);
  }
  return tokens;
}

// Errors leave naming the file to the caller.
template <class Read>
auto naming(const Path& file, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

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

}  // namespace treadle
