// Where llama.cpp's files differ from the parameters.
#pragma once

#include "models/file_layout.h"
#include "models/gguf_configs.h"

namespace treadle {

// Makes the changes that are one architecture's own.
using GgufArrangement = void (*)(FileLayout&, const GgufHeader&);

void arrange_gguf_llama(FileLayout& layout, const GgufHeader& header);
void arrange_gguf_gemma2(FileLayout& layout, const GgufHeader& header);
void arrange_gguf_gpt2(FileLayout& layout, const GgufHeader& header);
void arrange_gguf_rwkv7(FileLayout& layout, const GgufHeader& header);
void arrange_gguf_kimi_linear(FileLayout& layout, const GgufHeader& header);
void arrange_gguf_qwen35(FileLayout& layout, const GgufHeader& header);

// `arrange` is null where only the usual names differ.
FileLayout gguf_layout(const Architecture& architecture, const GgufHeader& header, GgufArrangement arrange);

}  // namespace treadle
