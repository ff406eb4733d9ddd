// RWKV-7 as BlinkDL publishes it: a PyTorch archive with no configuration.
#pragma once

#include "models/model.h"

namespace treadle {

// Without its tokenizer. The sizes come from the tensors' shapes.
Model load_rwkv_pth(const Path& file);

// The World vocabulary beside it.
Path rwkv_pth_tokenizer_path(const Path& file);

}  // namespace treadle
