// From what `-m` says to files on this machine.
#pragma once

#include "core/input_file.h"

namespace treadle {

enum class ModelPart : uint8_t { kAll, kTokenizer };

// `source` itself if it exists. A Hub name gives a folder or a file in Hugging Face's cache, after downloading what
// `part` needs.
Path locate_model(const Path& source, ModelPart part);

}  // namespace treadle
