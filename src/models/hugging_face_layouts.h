// Where transformers' files differ from the parameters.
#pragma once

#include "models/file_layout.h"

namespace treadle {

// Writers differ on some names. The layout follows the tensors that are `present`, or else is the usual one.
FileLayout hugging_face_layout(const Architecture& architecture, const NamedTensors& present = {});

// Adds to `config` the sizes that public files leave to the shapes of their tensors.
void add_unstated_sizes(Json& config, const NamedTensors& tensors);

}  // namespace treadle
