#include "backends/gpu/lowering/pointwise_code.h"

#include <array>
#include <map>
#include <set>

#include "backends/gpu/lowering/teams.h"

namespace treadle::gpu {
namespace {

// The sizes of the kernel's lists.
constexpr size_t kMostFormulaBuffers = 16;
constexpr size_t kMostFormulaConstants = 32;
constexpr size_t kMostFormulaInstructions = 128;

constexpr uint32_t operation_for(Opcode opcode) {
  return static_cast<uint32_t>(opcode) - static_cast<uint32_t>(Opcode::kAdd);
}
static_assert(operation_for(Opcode::kLess) == bytecode::kDoLess &&
                  operation_for(Opcode::kGroupSum) == bytecode::kDoSumSegment,
              "the bytecode's operations are in the order of the opcodes");

class FormulaCompiler {
 public:
  FormulaCompiler(const Expression& expression, std::span<const FormulaStep> steps)
      : terms_(expression.instructions()), steps_(steps) {}

  std::optional<FormulaCode> compile() {
    if (!find_operands_and_group()) return {};
    std::ranges::copy_if(steps_, std::back_inserter(code_.outputs),
                         [](const FormulaStep& step) { return step.kind == FormulaStep::kSumColumns; });
    code_.column_sums = std::ssize(code_.outputs);
    code_.registers = std::ssize(code_.inputs) + code_.column_sums;
    next_sum_ = code_.inputs.size();
    for (size_t index = 0; index < steps_.size(); ++index) {
      steps_[index].kind == FormulaStep::kCompute ? compute(index) : write(index);
    }
    const bool fits = std::max(code_.inputs.size(), code_.outputs.size()) <= kMostFormulaBuffers &&
                      code_.constants.size() <= kMostFormulaConstants && steps_.size() <= kMostFormulaInstructions &&
                      code_.least_quads() <= kMostFormulaQuads &&
                      code_.least_quads() * code_.registers <= kMostFormulaRoom;
    return fits ? std::optional(std::move(code_)) : std::nullopt;
  }

 private:
  std::array<Term, 2> operands_of(const FormulaStep& step) const {
    if (step.kind != FormulaStep::kCompute) return {step.term, kNoTerm};
    return {terms_[step.term].a, terms_[step.term].b};
  }

  // False if there are groups of two sizes.
  bool find_operands_and_group() {
    for (size_t index = 0; const FormulaStep& step : steps_) {
      for (const Term operand : operands_of(step)) {
        if (operand == kNoTerm) continue;
        last_use_[operand] = index;
        if (!places_.contains(operand)) places_[operand] = place_from_outside(operand);
      }
      ++index;
      if (step.kind == FormulaStep::kCompute) places_[step.term] = bytecode::kLatest;
      const bool sums = step.kind == FormulaStep::kCompute && terms_[step.term].opcode == Opcode::kGroupSum;
      if (!sums && step.kind != FormulaStep::kStoreGroups) continue;
      if (code_.group != 0 && code_.group != terms_[step.term].group) return false;
      code_.group = terms_[step.term].group;
    }
    return true;
  }

  uint32_t place_from_outside(Term term) {
    if (terms_[term].opcode == Opcode::kConstant) {
      code_.constants.push_back(std::bit_cast<uint32_t>(terms_[term].constant));
      return bytecode::kFirstConstant + code_.constants.size() - 1;
    }
    code_.inputs.push_back(term);
    return code_.inputs.size() - 1;
  }

  // Frees the register of an operand that no later step uses.
  uint32_t take_operand(Term term, size_t index) {
    if (term == kNoTerm) return 0;
    const uint32_t place = places_[term];
    if (place < bytecode::kFirstConstant && last_use_[term] == index) free_.insert(place);
    return term == latest_ ? bytecode::kLatest : place;
  }

  void emit(uint32_t operation, uint32_t target, uint32_t a, uint32_t b = 0) {
    code_.instructions.push_back(operation | target << 8 | a << 16 | b << 24);
  }

  void compute(size_t index) {
    const Term term = steps_[index].term;
    const uint32_t a = take_operand(terms_[term].a, index);
    const uint32_t b = take_operand(terms_[term].b, index);
    size_t next = index + 1;
    while (next < steps_.size() && steps_[next].kind != FormulaStep::kCompute) ++next;
    if (last_use_[term] > next) {
      if (free_.empty()) free_.insert(code_.registers++);
      places_[term] = free_.extract(free_.begin()).value();
    }
    emit(operation_for(terms_[term].opcode), places_[term], a, b);
    latest_ = term;
  }

  void write(size_t index) {
    const FormulaStep& step = steps_[index];
    const uint32_t a = take_operand(step.term, index);
    if (step.kind == FormulaStep::kSumColumns) return emit(bytecode::kDoAccumulate, next_sum_++, a);
    emit(step.kind == FormulaStep::kStore ? bytecode::kDoStore : bytecode::kDoStoreSegment, code_.outputs.size(), a);
    code_.outputs.push_back(step);
  }

  std::span<const Instruction> terms_;
  std::span<const FormulaStep> steps_;
  FormulaCode code_;
  std::map<Term, uint32_t> places_;
  std::map<Term, size_t> last_use_;
  std::set<uint32_t> free_;
  Term latest_ = kNoTerm;
  uint32_t next_sum_ = 0;
};

}  // namespace

int64_t FormulaCode::least_quads() const { return ceil_div(team_for(group, 1), kStreamingThreads); }

std::optional<FormulaCode> compile_formula(const Expression& expression, std::span<const FormulaStep> steps) {
  return FormulaCompiler(expression, steps).compile();
}

}  // namespace treadle::gpu
