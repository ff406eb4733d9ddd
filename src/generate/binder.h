// Where a running model's parameters come from.
#pragma once

#include "models/file_layout.h"

namespace treadle {

// Gives graph.constant() for weights that never change, or graph.tensor() for ones that are being trained.
using Binder = std::function<Value(Graph&, const Parameter&)>;

// `weights` must outlive the binder.
inline Binder bind_weights(const Weights& weights) {
  return [&weights](Graph& graph, const Parameter& parameter) { return graph.constant(weights.at(parameter.name)); };
}

}  // namespace treadle
