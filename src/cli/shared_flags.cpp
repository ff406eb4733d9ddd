#include "cli/shared_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/output.h"
#include "models/adapter.h"
#include "models/outline.h"
#include "text/utf8.h"

namespace treadle {
namespace {

// Also `name`-scaled, which takes PATH:SCALE as llama.cpp's does.
void declare_scaled(Flags& flags, const std::string& name, std::vector<ModelFlags::Scaled>& all, const char* help) {
  flags.add({name, "PATH", help, Flag::Values::kMany, [&all](const std::string& path) { all.push_back({path}); }});
  flags.add({name + "-scaled", "PATH:SCALE", "Likewise, with its effect times the scale", Flag::Values::kMany,
             [&all, name](const std::string& text) {
               const size_t colon = text.rfind(':');
               require(colon != std::string::npos, "{0}-scaled takes PATH:SCALE, such as {1}:0.5", name, text);
               const double scale = parse_real(text.substr(colon + 1), {-1e6, 1e6}, "the scale in " + name + "-scaled");
               all.push_back({text.substr(0, colon), static_cast<float>(scale)});
             }});
}

void keep_layers(Adapter& vector, const std::vector<std::string>& range) {
  const int64_t first = parse_integer(range[0], kNotNegative, "--control-vector-layer-range");
  const int64_t last = parse_integer(range[1], kNotNegative, "--control-vector-layer-range");
  std::erase_if(vector.tuning.steered_layers, [&](int layer) {
    return (layer < first || layer > last) && vector.weights.erase(direction(layer)) > 0;
  });
  require(!vector.weights.empty(), "the control vector has nothing for the layers {} to {}", first, last);
}

}  // namespace

void ModelFlags::declare(Flags& flags) {
  flags.text(
      "-m,--model", "MODEL", path,
      "A run or Hugging Face folder; a GGUF, RWKV .pth or llama2.c .bin file; or a Hub name, owner/name[:Q4_K_M]");
  flags.text("--tokenizer", "FILE", tokenizer, "A tokenizer file to use instead of the model's");
  declare_scaled(flags, "--lora", adapters, "An adapter: a folder, a GGUF file or a tuned state. It may be repeated");
  declare_scaled(flags, "--control-vector", control_vectors, "A GGUF control vector. It may be repeated");
  flags.list("--control-vector-layer-range", "FIRST LAST", steered_layers,
             "The layers that it steers, from 0. Default: all");
}

Model ModelFlags::load() const {
  require(path.has_value(), "give a model with -m");
  require(steered_layers.empty() || (steered_layers.size() == 2 && !control_vectors.empty()),
          "--control-vector-layer-range takes a first and a last layer, and needs a --control-vector");
  Model model = load_model(*path, tokenizer);
  for (const auto& [source, scale] : adapters) model = with_adapter(model, source, scale);
  for (const auto& [source, scale] : control_vectors) {
    Adapter vector = load_adapter(source, model.base ? *model.base : model);
    require(!vector.tuning.steered_layers.empty(), "{} is not a control vector; give it with --lora", source.string());
    if (!steered_layers.empty()) keep_layers(vector, steered_layers);
    model = adapted(model, scaled(std::move(vector), scale));
  }
  return model;
}

int64_t choose_context(const Invocation& invocation, const Architecture& architecture, int64_t wanted) {
  const Outline outline(architecture);
  outline.require_positions(invocation.context_length.value_or(0));
  const int64_t trained = outline.is_endless() ? kLongestSequence : architecture.context_length();
  if (invocation.context_length > trained) {
    remark(fmt::format("warning: the model was made for a context of {} tokens, and may do badly past it", trained));
  }
  return invocation.context_length.value_or(std::min(wanted, trained));
}

void PromptFlags::declare(Flags& flags) {
  flags.text("-p,--prompt", "TEXT", prompt, "The text");
  flags.text("-f,--file", "FILE", file, "A file that holds the text");
}

std::string PromptFlags::read() const {
  require(!prompt || !file, "give either -p or -f, not both");
  std::string text = file ? read_file(*file) : prompt.value_or("");
  require_utf8(text, file ? file->string() : "the prompt");
  return text;
}

void declare_data_flags(Flags& flags, SourceOptions& options) {
  flags.list("--data", "PATH", options.paths, "Text files, folders, JSON Lines, JSON, CSV or token shards");
  flags.text("--text-field", "NAME", options.text_field,
             "The field or column that holds a record's text. Default: text");
  flags.text("--document-separator", "TEXT", options.document_separator, "Ends a document. Default: [CLR]");
}

}  // namespace treadle
