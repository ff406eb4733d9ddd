#include "ops/expression.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace treadle {
namespace {

using enum Opcode;

double evaluate_one(const Instruction& instruction, double a, double b) {
  switch (instruction.opcode) {
    case kConstant:
      return instruction.constant;
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return a / b;
    case kMinimum:
      return std::min(a, b);
    case kMaximum:
      return std::max(a, b);
    case kLess:
      return a < b ? 1 : 0;
    case kSigmoid:
      return 1 / (1 + std::exp(-a));
    case kSqrt:
      return std::sqrt(a);
    case kInverseSqrt:
      return 1 / std::sqrt(a);
    case kExp:
      return std::exp(a);
    case kSoftplus:
      return std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)));
    case kTanh:
      return std::tanh(a);
    case kNormalCdf:
      return std::erfc(-a / std::numbers::sqrt2) / 2;
    case kInput:
    case kGroupSum:
      break;
  }
  return NAN;
}

// The gradients of the operands of instruction `y`, given its own.
std::pair<Term, Term> differentiate_one(Expression& e, Term y, Term dy) {
  const Instruction instruction = e.instructions()[y];
  const Term a = instruction.a;
  const Term b = instruction.b;
  const auto times = [&](Term left, Term right) { return e.apply(kMultiply, left, right); };
  switch (instruction.opcode) {
    case kAdd:
      return {dy, dy};
    case kSubtract:
      return {dy, times(dy, e.constant(-1))};
    case kMultiply:
      return {times(dy, b), times(dy, a)};
    case kDivide: {
      const Term da = e.apply(kDivide, dy, b);
      return {da, times(times(da, y), e.constant(-1))};
    }
    case kMinimum:
    case kMaximum: {
      const Term db = times(dy, instruction.opcode == kMinimum ? e.apply(kLess, b, a) : e.apply(kLess, a, b));
      return {e.apply(kSubtract, dy, db), db};
    }
    case kSigmoid:
      return {times(dy, times(y, e.apply(kSubtract, e.constant(1), y))), kNoTerm};
    case kSqrt:
      return {e.apply(kDivide, dy, e.apply(kAdd, y, y)), kNoTerm};
    case kInverseSqrt:  // In this order, so that y³ cannot overflow where dy is zero.
      return {times(times(times(dy, y), y), times(y, e.constant(-0.5))), kNoTerm};
    case kExp:
      return {times(dy, y), kNoTerm};
    case kSoftplus:
      return {times(dy, e.apply(kSigmoid, a)), kNoTerm};
    case kTanh:
      return {times(dy, e.apply(kSubtract, e.constant(1), times(y, y))), kNoTerm};
    case kNormalCdf: {
      const Term bell = e.apply(kExp, times(times(a, a), e.constant(-0.5)));
      return {times(times(dy, bell), e.constant(std::numbers::inv_sqrtpi / std::numbers::sqrt2)), kNoTerm};
    }
    case kGroupSum:
      return {e.group_sum(dy, instruction.group), kNoTerm};
    case kInput:
    case kConstant:
    case kLess:
      break;
  }
  return {kNoTerm, kNoTerm};
}

}  // namespace

Term Expression::add(const Instruction& instruction) {
  const auto term = static_cast<Term>(std::ranges::find(instructions_, instruction) - instructions_.begin());
  if (term == std::ssize(instructions_)) instructions_.push_back(instruction);
  return term;
}

std::vector<bool> Expression::needed_for(std::span<const Term> results) const {
  std::vector<bool> needed(instructions_.size());
  for (const Term result : results) needed[result] = true;
  for (auto term = std::ssize(instructions_) - 1; term >= 0; --term) {
    for (const Term operand : {instructions_[term].a, instructions_[term].b}) {
      if (needed[term] && operand != kNoTerm) needed[operand] = true;
    }
  }
  return needed;
}

std::vector<Term> Expression::include(const Expression& other, std::span<const Term> results,
                                      std::span<const Term> inputs) {
  const std::vector<bool> needed = other.needed_for(results);
  std::vector<Term> here(needed.size(), kNoTerm);
  for (size_t term = 0; term < needed.size(); ++term) {
    if (!needed[term]) continue;
    Instruction copy = other.instructions_[term];
    if (copy.a != kNoTerm) copy.a = here[copy.a];
    if (copy.b != kNoTerm) copy.b = here[copy.b];
    here[term] = copy.opcode == kInput ? inputs[copy.input] : add(copy);
  }
  std::vector<Term> terms;
  for (const Term result : results) terms.push_back(here[result]);
  return terms;
}

std::vector<Term> Expression::differentiate(std::span<const Term> results, std::span<const Term> gradients,
                                            int input_count) {
  std::vector<Term> sums(instructions_.size(), kNoTerm);
  const auto contribute = [&](Term term, Term gradient) {
    if (gradient != kNoTerm) sums[term] = sums[term] == kNoTerm ? gradient : apply(kAdd, sums[term], gradient);
  };
  for (size_t i = 0; i < results.size(); ++i) contribute(results[i], gradients[i]);

  std::vector<Term> input_gradients(input_count, kNoTerm);
  for (auto term = static_cast<Term>(sums.size()) - 1; term >= 0; --term) {
    if (sums[term] == kNoTerm) continue;
    const Instruction instruction = instructions_[term];
    if (instruction.opcode == kInput) input_gradients[instruction.input] = sums[term];
    const auto [da, db] = differentiate_one(*this, term, sums[term]);
    contribute(instruction.a, da);
    contribute(instruction.b, db);
  }
  return input_gradients;
}

int64_t Expression::period() const {
  int64_t period = 1;
  for (const Instruction& instruction : instructions_) period = std::lcm(period, instruction.group);
  return period;
}

void Expression::evaluate(std::span<const Matrix<const double>> inputs, int64_t first, Matrix<double> terms) const {
  for (int64_t term = 0; term < terms.rows; ++term) {
    const Instruction& instruction = instructions_[term];
    for (int64_t i = 0; i < terms.columns; i += instruction.group) {
      const auto operand = [&](Term other) { return other == kNoTerm ? 0 : terms(other, i); };
      double value = 0;
      if (instruction.opcode == kInput) {
        const Matrix<const double> input = inputs[instruction.input];
        value = input.data[(first + i) / instruction.group % input.size()];
      } else if (instruction.opcode == kGroupSum) {
        value = std::accumulate(&terms(instruction.a, i), &terms(instruction.a, i) + instruction.group, 0.0);
      } else {
        value = evaluate_one(instruction, operand(instruction.a), operand(instruction.b));
      }
      std::fill_n(&terms(term, i), instruction.group, value);
    }
  }
}

}  // namespace treadle
