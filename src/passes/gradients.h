// Reverse-mode differentiation.
#pragma once

#include <span>

#include "core/names.h"
#include "graph/graph.h"

namespace treadle {

// Which forward results the backward pass computes again instead of keeping.
enum class Recompute : uint8_t {
  kNothing,
  kCheap,   // Norms and pointwise results whose inputs are kept anyway.
  kLayers,  // Everything inside a layer, for about a third more arithmetic.
};

template <>
struct Names<Recompute> {
  static constexpr std::string_view kKind = "recomputation";
  static constexpr std::array<std::string_view, 3> kAll = {"none", "cheap", "layers"};
};

struct Trainable {
  Value parameter;
  Value gradient;  // A tensor that the parameter's gradient is added to.
};

// Appends the nodes that add the gradient of sum(seed * loss) to each trainable's tensor.
void add_gradients(Value loss, Value seed, std::span<const Trainable> trainables, Recompute recompute);

}  // namespace treadle
