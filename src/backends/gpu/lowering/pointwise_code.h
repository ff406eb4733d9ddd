// Compiles part of a formula to the bytecode of pointwise.kernel.
#pragma once

#include <optional>

#include "backends/gpu/plan.h"
#include "ops/expression.h"

namespace treadle::gpu {

namespace bytecode {
using uint = uint32_t;
#define CONSTANT inline constexpr
#include "backends/gpu/kernels/formula_code.inc"
#undef CONSTANT
}  // namespace bytecode

// Where a term is in memory, in one of the forms of a Pointwise's inputs.
struct StoredTerm {
  Ref buffer;
  int64_t repeats = 1;
};

// It computes a term, or writes one that is known.
struct FormulaStep {
  enum Kind : uint8_t { kCompute, kStore, kStoreGroups, kSumColumns } kind;
  Term term;  // For kStoreGroups, a group sum.
  Ref output;
};

struct FormulaCode {
  std::vector<Term> inputs;          // What it reads from memory.
  std::vector<FormulaStep> outputs;  // The sums down columns come first.
  int64_t column_sums = 0;
  std::vector<uint32_t> constants;
  std::vector<uint32_t> instructions;  // Stores do not yet give their outputs' forms.
  int64_t registers = 0;
  int64_t group = 0;  // What its group sums add up, or zero.

  // How many quads a thread needs for a group of threads to hold one of the formula's groups.
  int64_t least_quads() const;
};

// The kernel's largest kQuads and kRoom.
inline constexpr int64_t kMostFormulaQuads = 4;
inline constexpr int64_t kMostFormulaRoom = 24;

// Nothing if the steps are too much for one launch. Terms that they use and do not compute are constants or inputs.
std::optional<FormulaCode> compile_formula(const Expression& expression, std::span<const FormulaStep> steps);

}  // namespace treadle::gpu
