// Control vectors from examples.
#pragma once

#include <span>

#include "graph/backend.h"
#include "models/adapter.h"

namespace treadle {

using PromptPair = std::array<std::vector<Token>, 2>;  // One that has the wanted quality, and one that lacks it.

// At each layer but the first, how much the result for a pair's last tokens differs, on average. What is added at one
// layer stays in all later ones, so the layers share the difference among them.
Adapter contrast(Backend& backend, const Model& model, std::span<const PromptPair> pairs,
                 const std::function<void(double)>& progress = {});

}  // namespace treadle
