// Scalar formulas, which pointwise nodes apply to every element. They can be joined and differentiated, so any chain
// of pointwise operations, and its gradient, is one pass over memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle {

enum class Opcode : uint8_t {
  kInput,
  kConstant,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kLess,  // 1 or 0.
  kSigmoid,
  kSqrt,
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

  bool operator==(const Instruction&) const = default;
};

// Equal instructions are stored once.
class Expression {
 public:
  Term input(int index) { return add({.opcode = Opcode::kInput, .input = index}); }
  Term constant(float value) { return add({.opcode = Opcode::kConstant, .constant = value}); }
  Term apply(Opcode opcode, Term a, Term b = kNoTerm) { return add({opcode, a, b}); }

  // Copies in what `results` of `other` need, with `inputs[i]` for its input i, and returns their terms here.
  std::vector<Term> include(const Expression& other, std::span<const Term> results, std::span<const Term> inputs);

  // Given the gradient of each result (or kNoTerm), adds the gradient of each input (or kNoTerm, for zero).
  std::vector<Term> differentiate(std::span<const Term> results, std::span<const Term> gradients, int input_count);

  // For each instruction, whether any of `results` depends on it.
  std::vector<bool> needed_for(std::span<const Term> results) const;

  // Fills `terms`, one for each instruction.
  void evaluate(std::span<const double> inputs, std::span<double> terms) const;

  const std::vector<Instruction>& instructions() const { return instructions_; }

 private:
  Term add(const Instruction& instruction);

  std::vector<Instruction> instructions_;
};

}  // namespace treadle
