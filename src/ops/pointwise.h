// Arithmetic on each element, and writing values to tensors.
#pragma once

#include "graph/graph.h"
#include "ops/expression.h"

namespace treadle {

// A formula over the elements of `shape`, [rows, width]. An input is one of:
//   that shape
//   one number
//   [width] or [1, width]: a row that all rows share
//   [n], where n divides the width: a gain that all heads share
//   [rows, n], where n divides the width: a number for each head
// At each element all inputs are read before any output is written, so an output may be an input.
struct Pointwise {
  static constexpr std::string_view kName = "pointwise";
  static constexpr bool kCheap = true;

  struct Result {
    Term term;
    // One of an input's last three forms, or empty for `shape`. Elements that would share an input are added up.
    Shape summed_to;

    bool operator==(const Result&) const = default;
  };

  Shape shape;
  Expression expression;
  std::vector<Result> results;  // One for each output.

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;

  // How many consecutive elements share one number of this input or output.
  int64_t repeats(const TensorType& type) const;
  Term input(int index, const TensorType& type) { return expression.input(index, repeats(type)); }
  std::vector<Term> terms() const;
  bool operator==(const Pointwise&) const = default;

  // Whether all it does is copy input 0, or add inputs 0 and 1.
  bool is_copy() const;
  bool is_sum() const;

  // Only `kept` as results, over only the inputs that they need; `inputs` is narrowed to those.
  Pointwise narrowed(std::vector<Result> kept, std::vector<ValueId>& inputs) const;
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
inline Value maximum(Value a, float b) { return pointwise(Opcode::kMaximum, a, b); }
inline Value sigmoid(Value x) { return pointwise(Opcode::kSigmoid, x); }
inline Value sqrt(Value x) { return pointwise(Opcode::kSqrt, x); }
inline Value inverse_sqrt(Value x) { return pointwise(Opcode::kInverseSqrt, x); }
inline Value exp(Value x) { return pointwise(Opcode::kExp, x); }
inline Value softplus(Value x) { return pointwise(Opcode::kSoftplus, x); }
inline Value tanh(Value x) { return pointwise(Opcode::kTanh, x); }
inline Value silu(Value x) { return x * sigmoid(x); }

// Each element becomes the sum of the `group` consecutive ones that it is among.
Value group_sum(Value x, int64_t group);
// x, in one of an input's forms, written out as `shape`.
Value spread(Value x, Shape shape);

// `destination` is a tensor.
void store(Value destination, Value value);
void fill(Value destination, float value);
void accumulate(Value destination, Value value);

}  // namespace treadle
