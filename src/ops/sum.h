#pragma once

#include "graph/graph.h"

namespace treadle {

// Adds up the elements of x, or their squares: all of them into one number, or each column into one row.
struct Sum {
  static constexpr std::string_view kName = "sum";

  Shape shape;  // Of the result.
  bool squares = false;

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

inline Value sum_to(Value x, Shape shape) { return trace(Sum{std::move(shape)}, {x})[0]; }
inline Value sum_of_squares(Value x) { return trace(Sum{.squares = true}, {x})[0]; }

}  // namespace treadle
