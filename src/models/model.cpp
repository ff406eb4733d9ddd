#include "models/model.h"

#include <algorithm>
#include <cmath>

#include "core/machine.h"
#include "core/random.h"
#include "formats/gguf.h"
#include "formats/torch_archive.h"
#include "models/gguf_adapter.h"
#include "models/gguf_model.h"
#include "models/hub_model.h"
#include "models/hugging_face.h"
#include "models/llama2c_model.h"
#include "models/peft.h"
#include "models/rwkv_pth.h"
#include "models/tuned_state.h"
#include "text/tokenizer_files.h"

namespace treadle {
namespace {

struct Format {
  Model (*load)(const Path&);
  Path (*tokenizer_path)(const Path&);
};

bool is_gguf(const Path& path) {
  return is_regular_file(path) && (path.extension() == ".gguf" || MappedFile(path).text().starts_with(kGgufMagic));
}

Format format_of(const Path& path) {
  if (is_directory(path)) return {load_hugging_face, [](const Path& folder) { return folder; }};
  const MappedFile file(path);
  if (is_gguf(path)) return {load_gguf, [](const Path& gguf) { return gguf; }};
  if (is_torch_archive(file.text()) || path.extension() == ".pth" || path.extension() == ".pt") {
    return {load_rwkv_pth, rwkv_pth_tokenizer_path};
  }
  require(path.extension() != ".safetensors" && path.extension() != ".json",
          "{} is only a part of a model; give the folder that holds it", path.string());
  return {load_llama2c, llama2c_tokenizer_path};
}

// Many GGUF files do not name the token that ends a turn, because llama.cpp knows it by its spelling.
void add_turn_ends(Model& model) {
  for (const std::string_view spelling :
       {"<|im_end|>", "<end_of_turn>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>"}) {
    const std::vector<Token> ids = model.tokenizer->encode_part(spelling, Specials::kParse, TextPart::kContinuation);
    if (ids.size() == 1 && model.tokenizer->is_special(ids[0])) add_end_token(model.end_tokens, ids[0]);
  }
}

std::shared_ptr<const Tokenizer> load_fitting_tokenizer(const Path& path, const Architecture& architecture) {
  auto tokenizer = load_tokenizer_file(path);
  require(tokenizer->vocab_size() <= architecture.vocab_size(),
          "the tokenizer in {} has {} tokens, but the model only {}", path.string(), tokenizer->vocab_size(),
          architecture.vocab_size());
  return tokenizer;
}

bool has_tokenizer(const Path& folder) {
  return std::ranges::any_of(std::array{kTokenizerFile, kSentencePieceFile, kTiktokenFile, kWorldFile},
                             [&](std::string_view name) { return exists(folder / name); });
}

// Returns its name, once it is known to be there.
Path locate_base(const Path& adapter, ModelPart part) {
  try {
    const Path name = adapter_base_name(adapter);
    require(!is_adapter_folder(locate_model(name, part)), "{} is an adapter too", name.string());
    return name;
  } catch (const Error& error) {
    fail("the base of the adapter {0} is not at hand: {1}; give it as -m BASE --lora {0}", adapter.string(),
         error.what());
  }
}

}  // namespace

const Tokenizer& Model::require_tokenizer() const {
  require(tokenizer != nullptr, "{}; give a tokenizer with --tokenizer", tokenizer_problem);
  return *tokenizer;
}

void add_end_token(std::vector<Token>& tokens, Token token) {
  if (token >= 0 && !std::ranges::contains(tokens, token)) tokens.push_back(token);
}

Model load_model(const Path& source, const std::optional<Path>& tokenizer) {
  const Path path = locate_model(source, ModelPart::kAll);
  if (is_adapter_folder(path)) return with_adapter(load_model(locate_base(path, ModelPart::kAll), tokenizer), path);
  const Format format = format_of(path);
  Model model = format.load(path);
  model.source = exists(source) ? absolute(source).lexically_normal().string() : source.string();
  try {
    model.tokenizer = load_fitting_tokenizer(tokenizer ? *tokenizer : format.tokenizer_path(path), *model.architecture);
  } catch (const Error& error) {
    if (tokenizer) throw;
    model.tokenizer_problem = error.what();
  }
  if (model.tokenizer && is_gguf(path)) add_turn_ends(model);
  return_freed_memory();  // Parsing a large vocabulary takes tens of megabytes.
  return model;
}

Adapter load_adapter(const Path& source, const Model& base) {
  const Path path = locate_model(source, ModelPart::kAll);
  if (is_directory(path)) return load_adapter_folder(path, base);
  if (is_gguf(path)) return load_gguf_adapter(path, base);
  require(path.extension() == ".pth", "{} is no adapter: give a folder with {}, a GGUF file, or a tuned state's .pth",
          path.string(), kAdapterConfigFile);
  return load_tuned_state(path, base);
}

Model with_adapter(const Model& model, const Path& source, float scale) {
  const Path path = locate_model(source, ModelPart::kAll);
  const Adapter adapter = load_adapter(path, model.base ? *model.base : model);
  Model result = adapted(model, naming(source, [&] { return scaled(adapter, scale); }));
  if (!is_directory(path)) return result;
  for (const Token token : read_end_tokens(path)) add_end_token(result.end_tokens, token);
  if (has_tokenizer(path)) {
    auto own = load_fitting_tokenizer(path, *model.architecture);
    require(!model.tokenizer || share_tokens(*own, *model.tokenizer),
            "{} was tuned with another tokenizer than that of {}", source.string(), model.source);
    if (!model.tokenizer || own->rules().chat_template) result.tokenizer = std::move(own);
  }
  return result;
}

std::shared_ptr<const Tokenizer> load_model_tokenizer(const Path& source) {
  const Path path = locate_model(source, ModelPart::kTokenizer);
  if (is_adapter_folder(path) && !has_tokenizer(path))
    return load_model_tokenizer(locate_base(path, ModelPart::kTokenizer));
  return load_tokenizer_file(format_of(path).tokenizer_path(path));
}

std::shared_ptr<const Tokenizer> load_tokenizer_file(const Path& path) {
  return is_gguf(path) ? load_gguf_tokenizer(path) : load_tokenizer(path);
}

Weights random_weights(const Architecture& architecture, uint64_t seed) {
  Weights weights;
  for (const Parameter& parameter : architecture.parameters()) {
    const Random random = Random(seed).stream(parameter.name);
    const TensorType type = f32(parameter.shape);
    const double centre = parameter.role == Role::kGain ? 1 : 0;
    const double spread = std::sqrt(12.0 / type.columns());  // For a variance of 1 / columns.
    std::vector<float> values(type.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = centre + spread * (random.uniform(i) - 0.5);
    weights[parameter.name] = HostTensor::from_floats(parameter.shape, std::move(values));
  }
  return weights;
}

}  // namespace treadle
