// Where transformers' files differ from the parameters.
#pragma once

#include "models/file_layout.h"

namespace treadle {

// Writers differ on some names. The layout follows the tensors that are `present`, or else is the usual one.
FileLayout hugging_face_layout(const Architecture& architecture, const NamedTensors& present = {});

// RWKV-7's time mixes as in BlinkDL's files, which ARWKV's follow. `first_scope` is how the names of layer 0's start.
void arrange_blinkdl_time_mix(FileLayout& layout, int64_t head_dim, std::string_view first_scope);

// Adds to `config` the sizes that public files leave to the shapes of their tensors.
void add_unstated_sizes(Json& config, const NamedTensors& tensors);

}  // namespace treadle
