// Choosing a few experts for each token.
#pragma once

#include "graph/graph.h"

namespace treadle {

enum class Routing : uint8_t {
  kSoftmax,
  kBiasedSigmoid,  // A bias takes part in choosing the experts, but not in weighing them.
};

// linear() whose operands are never rounded, since a rounded score would choose another expert. Its gradients are
// ordinary products. Inputs: x [tokens, width], weight [experts, width].
struct RouterLogits {
  static constexpr std::string_view kName = "router_logits";

  static Types infer(const Types& inputs);
  static void reference(Inputs inputs, Outputs outputs);
  static Values backward(const Backward& node);
};

// Each choice of an expert by a token is a row. Rows are sorted by expert and then by token, and there is room for
// tokens * chosen of them. Padding tokens choose nothing, so the last rows may be spare.
struct Assignment {
  Value starts;  // i32[experts + 1]: each expert's first row, and then the first spare one.
  Value tokens;  // i32[rows]: each row's token, or -1.
  Value rows;    // i32[tokens, chosen]: each token's rows, its best expert's first, or -1.
};

// Each token takes the experts with the highest scores, and of equal ones the first.
//
// Inputs:  logits [tokens, experts], sequences, and steering [experts], which kSoftmax may leave out. For
//          kBiasedSigmoid it is the bias. For kSoftmax it changes no output, and the gradient becomes that of the loss
//          plus the sum over tokens and experts of steering * probability.
// Outputs: each row's weight [rows, 1], the three parts of an Assignment, and each expert's number of rows [experts].
struct Route {
  static constexpr std::string_view kName = "route";
  static constexpr float kEpsilon = 1e-20F;  // Added to the sum that renormalises.

  int64_t chosen;
  Routing routing = Routing::kSoftmax;
  bool renormalise = true;
  float scale = 1;

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

// Inputs: logits, the weights' gradient, starts, rows, and a softmax's steering if it has any. Output: the logits'
// gradient.
struct RouteGradient {
  static constexpr std::string_view kName = "route_gradient";

  Route route;

  static Types infer(const Types& inputs) { return {f32(inputs[0].shape)}; }
  void reference(Inputs inputs, Outputs outputs) const;
};

struct Routes {
  Value weights;
  Assignment assignment;
  Value load;
};

inline Value router_logits(Value x, Value weight) { return trace(RouterLogits{}, {x, weight})[0]; }
Routes route(const Route& op, Value logits, Value sequences, Value steering = {});

}  // namespace treadle
