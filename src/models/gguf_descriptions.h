// From an architecture to the GGUF metadata with which llama.cpp gives the same results. Where there is none, the error
// says what llama.cpp would do otherwise.
#pragma once

#include <nlohmann/json.hpp>

#include "formats/named_tensors.h"
#include "models/architecture.h"

namespace treadle {

struct GgufDescription {
  Json keys;                      // Those under the architecture's name.
  NamedTensors extra_tensors;     // Which are no parameters.
  bool copies_tied_head = false;  // Since llama.cpp has no tied form of it.
};

// Each takes only the architectures of its own model_type.
GgufDescription describe_llama(const Architecture& architecture);
GgufDescription describe_qwen2(const Architecture& architecture);
GgufDescription describe_qwen3(const Architecture& architecture);
GgufDescription describe_qwen3_moe(const Architecture& architecture);
GgufDescription describe_gemma2(const Architecture& architecture);
GgufDescription describe_gpt2(const Architecture& architecture);
GgufDescription describe_rwkv(const Architecture& architecture);
GgufDescription describe_kimi_linear(const Architecture& architecture);
GgufDescription describe_qwen35(const Architecture& architecture);

}  // namespace treadle
