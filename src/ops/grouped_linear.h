// Products in which each row of an Assignment meets its own expert's matrix. Matrices are stacked: [experts, out, in].
#pragma once

#include "ops/routing.h"

namespace treadle {

// Goes from tokens to rows or back. Each direction is the other's gradient, so no token is ever copied to its rows.
//
//   to rows     y_i[row] = W_i[expert] x[token]                          one x, and a y for each stack
//   to tokens   y[token] = Σ over its rows, Σ_i W_i[expert] x_i[row]     an x for each stack, and one y
//
// Inputs: the three parts of the assignment, the stacks, which have one shape, and then x. Spare rows and padding
// tokens are not read, and their results are zero.
struct GroupedLinear {
  static constexpr std::string_view kName = "grouped_linear";
  static constexpr size_t kFirstStack = 3;

  size_t stacks = 1;
  bool to_tokens = false;
  bool transposed = false;  // Each matrix is, and so takes `out` numbers to `in`.

  // Which input a stack multiplies, and which output it adds to.
  size_t input_of(size_t stack) const { return kFirstStack + stacks + (to_tokens ? stack : 0); }
  size_t output_of(size_t stack) const { return to_tokens ? 0 : stack; }

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

// A stack's gradient: for each expert, the sum over its rows of the outer product of a and b.
// Inputs: the assignment's starts and tokens, a [., out], b [., in].
struct StackGradient {
  static constexpr std::string_view kName = "stack_gradient";
  static constexpr int kAccumulatedOutput = 0;

  bool a_by_token;  // One of a and b is indexed by token, and the other by row.

  static Types infer(const Types& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
};

// x: [tokens, in] to [rows, out] for each stack.
Values linear_to_rows(const Assignment& assignment, Value x, const Values& stacks);
// x: [rows, in] to [tokens, out].
Value linear_to_tokens(const Assignment& assignment, Value x, Value stack);

}  // namespace treadle
