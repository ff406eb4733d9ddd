// What torch.save writes: a zip file with a pickle that describes the tensors, and an entry for each storage.
#pragma once

#include "formats/named_tensors.h"

namespace treadle {

// By its first bytes. That includes the format of before PyTorch 1.6, which the reader refuses by name.
bool is_torch_archive(std::string_view contents);

// The archive holds one dictionary of tensors. Those in row-major order stay mapped, and others are assembled while
// they are read. Tensors of bytes or booleans, which are masks, come as I32.
NamedTensors read_torch_archive(const Path& path);

}  // namespace treadle
