// A model as files hold it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "models/file_layout.h"
#include "text/tokenizer.h"

namespace treadle {

struct Adapter;

struct Model {
  std::shared_ptr<const Architecture> architecture;
  Weights weights;
  FileLayout layout;                           // Of the files that it came from.
  std::vector<Token> end_tokens;               // Those that its configuration names.
  std::shared_ptr<const Tokenizer> tokenizer;  // Null if the files have none that works.
  std::string tokenizer_problem;               // Why it is null.
  std::string source;                          // A Hub name or an absolute path, by which an adapter can name it.
  // Both or neither. The architecture and the weights above are then the two together, and the layout is the base's.
  std::shared_ptr<const Model> base;
  std::shared_ptr<const Adapter> adapter;

  const Tokenizer& require_tokenizer() const;
};

// Unless it is negative or there already.
void add_end_token(std::vector<Token>& tokens, Token token);

// `source` is a Hugging Face folder, an adapter's folder that names its base, a GGUF file, an RWKV-7 .pth, a llama2.c
// .bin or a Hub name. A run folder is one of the first two. The weights stay mapped.
// `tokenizer` replaces the model's own, and unlike that one it has to work.
Model load_model(const Path& source, const std::optional<Path>& tokenizer = {});

// `source` is an adapter's folder, a GGUF file of LoRA or of a control vector, a tuned state's .pth, or a Hub name.
Adapter load_adapter(const Path& source, const Model& base);
// With the adapter applied. A folder also brings the chat template and the end tokens that it was tuned with.
Model with_adapter(const Model& model, const Path& source, float scale = 1);

// The tokenizer that load_model() would find, without the model.
std::shared_ptr<const Tokenizer> load_model_tokenizer(const Path& source);

// What load_tokenizer() reads, or the vocabulary of a GGUF file.
std::shared_ptr<const Tokenizer> load_tokenizer_file(const Path& path);

// Weights that keep activations near 1 and depend only on the seed, for measuring and testing.
Weights random_weights(const Architecture& architecture, uint64_t seed);

}  // namespace treadle
