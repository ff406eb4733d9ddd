#pragma once

#include "models/llama.h"

namespace treadle {

// The proportions of a plain Llama of about the requested size.
LlamaConfig llama_for_size(const SizeRequest& request);

}  // namespace treadle
