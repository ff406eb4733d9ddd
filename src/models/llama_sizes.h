#pragma once

#include "models/llama.h"

namespace treadle {

// Where a transformer spends parameters differently from a plain Llama.
struct SizeTraits {
  int64_t mlps = 1;  // How many MLPs' worth a layer has.
  int64_t position_rows = 0;
  bool always_tied = false;
};

// The proportions of a transformer of about the requested size.
LlamaConfig llama_for_size(const SizeRequest& request, const SizeTraits& traits = {});

}  // namespace treadle
