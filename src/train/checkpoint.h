// All that resuming needs. The weights, the moments, the settings and the progress are one safetensors file, so one
// rename replaces them together. The tokenizer, which never changes, is beside it.
#pragma once

#include "text/tokenizer.h"
#include "train/settings.h"

namespace treadle {

// What is trained and how, without the numbers.
struct Recipe {
  Settings settings;
  std::shared_ptr<const Architecture> architecture;
  std::shared_ptr<const Tokenizer> tokenizer;
};

void save_checkpoint(const Path& run, const Recipe& recipe, const Progress& progress, Backend& backend,
                     const Trainer& trainer);

struct Checkpoint {
  explicit Checkpoint(const Path& run);

  void restore(Backend& backend, const Trainer& trainer) const;

  Path file;
  Recipe recipe;
  Progress progress;
  NamedTensors tensors;
};

}  // namespace treadle
