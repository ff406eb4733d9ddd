// Models in llama.cpp's files.
#pragma once

#include "models/gguf_mix.h"
#include "models/model.h"

namespace treadle {

// Without its tokenizer.
Model load_gguf(const Path& file);
// The file need have no tensors.
std::shared_ptr<const Tokenizer> load_gguf_tokenizer(const Path& file);

// How llama.cpp calls an architecture, and its tensors.
struct GgufForm {
  std::string_view architecture;
  FileLayout layout;
};

GgufForm gguf_form(const Architecture& architecture);

// Replaces `file` atomically. Without a mix, matrices keep their encodings. What llama.cpp would misread is refused.
void save_gguf(const Model& model, const Path& file, const GgufMix* mix, int threads);

}  // namespace treadle
