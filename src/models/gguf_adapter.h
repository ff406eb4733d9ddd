// llama.cpp's files of LoRA and of control vectors.
#pragma once

#include "models/adapter.h"

namespace treadle {

// Of either kind.
Adapter load_gguf_adapter(const Path& file, const Model& base);

// Of a model that has an adapter. What llama.cpp would ignore is refused by name. Both replace `file` atomically.
void save_gguf_lora(const Model& model, const Path& file, DType dtype);
// `adapter` has only directions, and none for layer 0.
void save_control_vector(const Model& base, const Adapter& adapter, const Path& file);

}  // namespace treadle
