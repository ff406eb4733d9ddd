// Writes GGUF, version 3.
#pragma once

#include "core/json.h"
#include "formats/named_tensors.h"

namespace treadle {

// Replaces `path` atomically. `source` is called in the order of `entries`. `metadata` is an object of values and flat
// arrays, which get the types that llama.cpp asks for: 32 bits, and unsigned unless negative or in an array. An array
// has the type of its first element, or is text if it has none.
void write_gguf(const Path& path, const Json& metadata, std::span<const NamedType> entries, const TensorSource& source,
                int threads = 1);

}  // namespace treadle
