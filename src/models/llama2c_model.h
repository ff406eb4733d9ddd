// Llama models in llama2.c's files.
#pragma once

#include "models/model.h"

namespace treadle {

inline constexpr std::string_view kLlama2cTokenizerFile = "tokenizer.bin";

// Without its tokenizer.
Model load_llama2c(const Path& file);

// The tokenizer beside `file`: tok<vocabulary>.bin, as llama2.c names one that it trained, or else tokenizer.bin.
Path llama2c_tokenizer_path(const Path& file);

// Writes the weights alone, or throws where the format cannot hold this model.
void save_llama2c(const Model& model, const Path& file);

}  // namespace treadle
