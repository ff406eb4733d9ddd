// The safetensors format: a 64-bit length, a JSON header of that length, then the tensors' bytes with no gaps.
#pragma once

#include <span>

#include "formats/named_tensors.h"

namespace treadle {

using Metadata = std::map<std::string, std::string>;

struct Safetensors {
  NamedTensors tensors;  // They keep the file mapped.
  Metadata metadata;
};

// Checks the whole header against the file's size. Types other than F32, BF16, F16 and I32 are refused.
Safetensors read_safetensors(const Path& path);

// Replaces `path` atomically. `source` is called in the order of `entries`.
void write_safetensors(const Path& path, std::span<const NamedType> entries, const TensorSource& source,
                       const Metadata& metadata = {});

}  // namespace treadle
