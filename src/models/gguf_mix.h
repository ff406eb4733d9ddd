// Which encoding each tensor of a GGUF file gets. The rules are llama.cpp's, so that a file's type means the same here.
#pragma once

#include <span>

#include "formats/named_tensors.h"

namespace treadle {

// How many of the tensors that are most sensitive get more bits.
enum class MixSize : uint8_t { kPlain, kSmall, kMedium };

struct GgufMix {
  std::string_view name;
  uint32_t file_type;  // In general.file_type.
  DType usual;
  MixSize size = MixSize::kPlain;
};

// Throws if there is none.
const GgufMix& find_gguf_mix(std::string_view name);

// `entries` are in the order of layers, with the encodings that the model has. Without a mix its matrices keep those.
void choose_encodings(std::span<NamedType> entries, const GgufMix* mix, int64_t layers, int64_t experts);

}  // namespace treadle
