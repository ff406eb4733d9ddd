// A model as files hold it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "models/file_layout.h"
#include "text/tokenizer.h"

namespace treadle {

struct Model {
  std::shared_ptr<const Architecture> architecture;
  Weights weights;
  FileLayout layout;                           // Of the files that it came from.
  std::vector<Token> end_tokens;               // Those that its configuration names.
  std::shared_ptr<const Tokenizer> tokenizer;  // Null if the files have none that works.
  std::string tokenizer_problem;               // Why it is null.

  const Tokenizer& require_tokenizer() const;
};

// Unless it is negative or there already.
void add_end_token(std::vector<Token>& tokens, Token token);

// `source` is a Hugging Face folder, which a run folder is too, a GGUF file, an RWKV-7 .pth, a llama2.c .bin or a Hub
// name. The weights stay mapped.
// `tokenizer` replaces the model's own, and unlike that one it has to work.
Model load_model(const Path& source, const std::optional<Path>& tokenizer = {});

// The tokenizer that load_model() would find, without the model.
std::shared_ptr<const Tokenizer> load_model_tokenizer(const Path& source);

// What load_tokenizer() reads, or the vocabulary of a GGUF file.
std::shared_ptr<const Tokenizer> load_tokenizer_file(const Path& path);

// Weights that keep activations near 1 and depend only on the seed, for measuring and testing.
Weights random_weights(const Architecture& architecture, uint64_t seed);

}  // namespace treadle
