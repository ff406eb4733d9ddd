// A paused generation, as a safetensors file. docs/commands.md gives the format.
#pragma once

#include "generate/generation.h"
#include "models/model.h"

namespace treadle {

struct SavedState {
  Snapshot snapshot;
  Bookmark bookmark;
};

// Replaces `path` atomically.
void write_state(const Path& path, const Model& model, const SavedState& state);

// Throws if the file is damaged, or was written for another model. The snapshot keeps the file mapped.
SavedState read_state(const Path& path, const Model& model);

}  // namespace treadle
