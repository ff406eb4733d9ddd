// Models in llama.cpp's files.
#pragma once

#include "models/model.h"

namespace treadle {

// Without its tokenizer.
Model load_gguf(const Path& file);

}  // namespace treadle
