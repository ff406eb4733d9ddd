// Formulas, which pointwise nodes apply to every element. They can be joined and differentiated, so any chain
// of pointwise operations, and its gradient, is one pass over memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/matrix.h"

namespace treadle {

enum class Opcode : uint8_t {
  kInput,
  kConstant,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kMaximum,
  kLess,  // 1 or 0.
  kSigmoid,
  kSqrt,
  kInverseSqrt,
  kExp,
  kSoftplus,
  kTanh,
  kNormalCdf,
  kGroupSum,  // Each element becomes the sum of its group of consecutive elements, such as a head.
};

// The index of an instruction, which stands for its result.
using Term = int;
inline constexpr Term kNoTerm = -1;

struct Instruction {
  Opcode opcode;
  Term a = kNoTerm;  // Operands are earlier instructions.
  Term b = kNoTerm;
  int input = 0;
  float constant = 0;
  int64_t group = 1;  // How many consecutive elements are added up, or share one number of an input.

  bool operator==(const Instruction&) const = default;
};

// Equal instructions are stored once.
class Expression {
 public:
  Term input(int index, int64_t group = 1) { return add({.opcode = Opcode::kInput, .input = index, .group = group}); }
  Term constant(float value) { return add({.opcode = Opcode::kConstant, .constant = value}); }
  Term apply(Opcode opcode, Term a, Term b = kNoTerm) { return add({opcode, a, b}); }
  Term group_sum(Term a, int64_t group) { return add({.opcode = Opcode::kGroupSum, .a = a, .group = group}); }

  // Copies in what `results` of `other` need, with `inputs[i]` for its input i, and returns their terms here.
  std::vector<Term> include(const Expression& other, std::span<const Term> results, std::span<const Term> inputs);

  // Given the gradient of each result (or kNoTerm), adds the gradient of each input (or kNoTerm, for zero).
  std::vector<Term> differentiate(std::span<const Term> results, std::span<const Term> gradients, int input_count);

  // For each instruction, whether any of `results` depends on it.
  std::vector<bool> needed_for(std::span<const Term> results) const;

  // The shortest run of elements that is whole groups.
  int64_t period() const;
  // Fills `terms`, [instructions, period], for the elements from `first` on. A short input starts over at its end.
  void evaluate(std::span<const Matrix<const double>> inputs, int64_t first, Matrix<double> terms) const;

  const std::vector<Instruction>& instructions() const { return instructions_; }
  bool operator==(const Expression&) const = default;

 private:
  Term add(const Instruction& instruction);

  std::vector<Instruction> instructions_;
};

}  // namespace treadle
