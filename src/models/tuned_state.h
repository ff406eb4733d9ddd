// Tuned states in RWKV-PEFT's layout: a PyTorch archive of "blocks.<layer>.att.time_state", [heads, value, key].
#pragma once

#include "models/adapter.h"

namespace treadle {

// `base_sample` is as for AdapterReader::finish().
Adapter load_tuned_state(const Path& file, const Model& base, std::string_view base_sample = {});
// Of a model whose adapter is a tuned state and nothing else.
void save_tuned_state(const Model& model, const Path& file);

}  // namespace treadle
