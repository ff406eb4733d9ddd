// From a GGUF file's metadata to the config.json that gives the same results. What the metadata leaves unsaid is as
// llama.cpp has it: fixed for the architecture, or shown by which tensors there are.
#pragma once

#include "formats/named_tensors.h"
#include "models/config_reader.h"

namespace treadle {

struct GgufHeader {
  ConfigReader keys;  // Those under the architecture's name.
  const NamedTensors& tensors;

  int64_t head_dim() const;
  // Without the blocks that only predict further tokens.
  int64_t layers() const;
};

// Each lacks only its model_type.
Json llama_from_gguf(const GgufHeader& header);
Json qwen_from_gguf(const GgufHeader& header);
Json qwen3_moe_from_gguf(const GgufHeader& header);
Json gemma2_from_gguf(const GgufHeader& header);
Json gpt2_from_gguf(const GgufHeader& header);
Json rwkv7_from_gguf(const GgufHeader& header);
Json arwkv7_from_gguf(const GgufHeader& header);
Json kimi_linear_from_gguf(const GgufHeader& header);
Json qwen35_from_gguf(const GgufHeader& header);

// A file does not state Gemma 2's query_pre_attn_scalar, and only the size with 46 layers differs in it.
inline int64_t gemma2_score_scalar(int64_t layers, int64_t width_per_head, int64_t head_dim) {
  return layers == 46 ? width_per_head : head_dim;
}

// The tensor of per-frequency divisors, which is a part of the configuration and no parameter.
inline constexpr const char* kGgufRopeDivisors = "rope_freqs.weight";

}  // namespace treadle
