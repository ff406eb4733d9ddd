// Writes what torch.load reads as a dictionary of float32 tensors.
#pragma once

#include "formats/named_tensors.h"

namespace treadle {

// Replaces `path` atomically. It is built in memory, so it is for small files.
void write_torch_archive(const Path& path, const NamedTensors& tensors);

}  // namespace treadle
