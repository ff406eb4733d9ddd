// llama2.c's model files: seven int32 sizes, then float32 tensors in a fixed order. The file holds no names; these are
// the ones that llama2.c's training code uses, such as "layers.0.attention.wq.weight".
#pragma once

#include "formats/named_tensors.h"

namespace treadle {

// What the format fixes.
inline constexpr double kLlama2cRopeBase = 10000;
inline constexpr double kLlama2cNormEpsilon = 1e-5;

struct Llama2cHeader {
  int64_t width;
  int64_t hidden_width;
  int64_t layers;
  int64_t heads;
  int64_t kv_heads;
  int64_t vocab_size;
  int64_t context_length;
  bool tied_head;

  bool operator==(const Llama2cHeader&) const = default;
};

struct Llama2cFile {
  Llama2cHeader header;
  NamedTensors tensors;  // They keep the file mapped.
};

Llama2cFile read_llama2c(const Path& path);

// Replaces `path` atomically.
void write_llama2c(const Path& path, const Llama2cHeader& header, const TensorSource& source);

}  // namespace treadle
