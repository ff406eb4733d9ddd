// Model folders as transformers reads and writes them.
#pragma once

#include <set>

#include "models/model.h"

namespace treadle {

inline constexpr std::string_view kConfigFile = "config.json";
inline constexpr std::string_view kGenerationConfigFile = "generation_config.json";

struct WeightFiles {
  std::set<std::string> names;
  bool pickled;  // PyTorch archives, and not safetensors.
};

// `is_there` says whether the folder has a file, and may put it there first. It is not asked about shards.
WeightFiles find_weight_files(const Path& folder, const std::function<bool(std::string_view name)>& is_there);

// Those that the folder's configurations name.
std::vector<Token> read_end_tokens(const Path& folder);

// Without its tokenizer.
Model load_hugging_face(const Path& folder);

// Makes `folder`, and writes config.json, model.safetensors and, unless `tokenizer` is null, the tokenizer's files.
// Each file is replaced atomically. `weights` is asked for one parameter at a time, by name.
void save_hugging_face(const Architecture& architecture, const TensorSource& weights, const Tokenizer* tokenizer,
                       std::vector<Token> end_tokens, const Path& folder, DType dtype);
void save_hugging_face(const Model& model, const Path& folder, DType dtype);

}  // namespace treadle
