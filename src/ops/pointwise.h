// Arithmetic on each element, and writing values to tensors.
#pragma once

#include "graph/graph.h"
#include "ops/expression.h"

namespace treadle {

// Every output has `shape`. An input has that shape too, or is one row that all rows share, or is one number.
// At each element all inputs are read before any output is written, so an output may be an input.
struct Pointwise {
  static constexpr std::string_view kName = "pointwise";
  static constexpr bool kCheap = true;

  Shape shape;
  Expression expression;
  std::vector<Term> results;  // One for each output.

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;

  // Whether all it does is copy input 0, or add inputs 0 and 1.
  bool is_copy() const;
  bool is_sum() const;

  // Only `kept` of its terms as results, over only the inputs that they need; `inputs` is narrowed to those.
  Pointwise narrowed(std::span<const Term> kept, std::vector<ValueId>& inputs) const;
};

Value pointwise(Opcode opcode, Value a, Value b = {});
Value pointwise(Opcode opcode, Value a, float b);

inline Value operator+(Value a, Value b) { return pointwise(Opcode::kAdd, a, b); }
inline Value operator-(Value a, Value b) { return pointwise(Opcode::kSubtract, a, b); }
inline Value operator*(Value a, Value b) { return pointwise(Opcode::kMultiply, a, b); }
inline Value operator/(Value a, Value b) { return pointwise(Opcode::kDivide, a, b); }
inline Value operator+(Value a, float b) { return pointwise(Opcode::kAdd, a, b); }
inline Value operator*(Value a, float b) { return pointwise(Opcode::kMultiply, a, b); }
inline Value minimum(Value a, float b) { return pointwise(Opcode::kMinimum, a, b); }
inline Value sigmoid(Value x) { return pointwise(Opcode::kSigmoid, x); }
inline Value sqrt(Value x) { return pointwise(Opcode::kSqrt, x); }
inline Value silu(Value x) { return x * sigmoid(x); }

// `destination` is a tensor.
void store(Value destination, Value value);
void fill(Value destination, float value);
void accumulate(Value destination, Value value);

}  // namespace treadle
