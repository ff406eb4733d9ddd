// All that resuming needs. The weights, the moments, the settings and the progress are one safetensors file, so one
// rename replaces them together. The tokenizer, which never changes, is beside it.
#pragma once

#include "models/model.h"
#include "train/settings.h"

namespace treadle {

// What is trained and how, without the numbers.
struct Recipe {
  Settings settings;
  std::shared_ptr<const Architecture> architecture;
  std::shared_ptr<const Tokenizer> tokenizer;
  std::vector<Token> end_tokens;  // Those of the model that training started from.
  // Unless it is null, only its adapter is trained, whose weights it lacks. The architecture above is then its own.
  std::shared_ptr<const Model> frozen;

  TrainerOptions trainer() const;
};

void save_checkpoint(const Path& run, const Recipe& recipe, const Progress& progress, Backend& backend,
                     const Trainer& trainer);

struct Checkpoint {
  // `base` is where an adapter's base is now, if it has moved.
  explicit Checkpoint(const Path& run, const std::optional<Path>& base = {});

  void restore(Backend& backend, const Trainer& trainer) const;

  Path file;
  Recipe recipe;
  Progress progress;
  NamedTensors tensors;
};

}  // namespace treadle
