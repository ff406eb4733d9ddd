// A formula is one launch if it fits. Otherwise it is cut, and the terms that cross a cut pass through memory.
#include <set>

#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/pointwise_launch.h"
#include "backends/gpu/lowering/product_operand.h"
#include "backends/gpu/lowering/sum.h"
#include "backends/gpu/lowering/teams.h"

namespace treadle::gpu {
namespace {

void add_formula_copy(Plan& plan, Ref from, Ref to) {
  Expression copy;
  const std::array steps = {FormulaStep{FormulaStep::kStore, copy.input(0), to}};
  if (const auto code = compile_formula(copy, steps)) {
    launch_formula(plan, *code, std::array{StoredTerm{from}}, f32({to.rows, to.columns}));
  }
}

class FormulaLowering {
 public:
  FormulaLowering(Plan& plan, const Node& node, const Pointwise& op)
      : plan_(plan), node_(node), whole_(f32(op.shape)), expression_(op.expression) {
    for (size_t i = 0; i < op.results.size(); ++i) writes_.push_back(write_for(op, i));
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Ref copy = narrow_copy_to_fill(plan, node.outputs[i]);
      if (copy) writes_.push_back({FormulaStep::kStore, op.results[i].term, copy});
    }
    stored_.resize(terms().size());
    for (size_t term = 0; term < terms().size(); ++term) {
      const Instruction& instruction = terms()[term];
      if (instruction.opcode != Opcode::kInput) continue;
      stored_[term] = {plan.value(node.inputs[instruction.input]), instruction.group};
    }
  }

  void lower() {
    order_steps();
    const bool one_launch = compile_formula(expression_, steps_).has_value();
    std::vector<std::pair<Ref, Ref>> copies;
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      if (!would_spoil_an_input(i, one_launch)) continue;
      const Ref output = writes_[i].output;
      writes_[i].output = plan_.temporary(output.rows, output.columns);
      copies.emplace_back(writes_[i].output, output);
    }
    order_steps();
    for (size_t first = 0; first < steps_.size();) first = launch_from(first);
    for (const auto& [from, to] : copies) add_formula_copy(plan_, from, to);
  }

 private:
  const std::vector<Instruction>& terms() const { return expression_.instructions(); }

  FormulaStep write_for(const Pointwise& op, size_t index) {
    const Term term = op.results[index].term;
    const Ref output = plan_.value(node_.outputs[index]);
    if (output.size() == whole_.size()) return {FormulaStep::kStore, term, output};
    const int64_t repeats = op.repeats(f32(op.results[index].summed_to));
    if (repeats > 1) return {FormulaStep::kStoreGroups, expression_.group_sum(term, repeats), output};
    return {FormulaStep::kSumColumns, term, output};
  }

  // A thread reads its own elements before it writes them, but only within a launch.
  bool would_spoil_an_input(size_t index, bool one_launch) const {
    const ValueId output = node_.outputs[index];
    const bool may_be_input = one_launch && writes_[index].kind == FormulaStep::kStore;
    return std::ranges::any_of(node_.inputs, [&](ValueId input) {
      return plan_.graph().alias(input, output) && !(may_be_input && input == output);
    });
  }

  // Each result is written as soon as it is known, which frees its register.
  void order_steps() {
    std::vector<Term> results;
    results.reserve(writes_.size());
    for (const FormulaStep& write : writes_) results.push_back(write.term);
    const std::vector<bool> needed = expression_.needed_for(results);
    steps_.clear();
    for (Term term = 0; term < std::ssize(terms()); ++term) {
      if (needed[term] && terms()[term].a != kNoTerm) steps_.push_back({FormulaStep::kCompute, term});
      std::ranges::copy_if(writes_, std::back_inserter(steps_),
                           [&](const FormulaStep& write) { return write.term == term; });
    }
  }

  // The steps from `first` up to `end`, with a store, as yet to nowhere, of each term that later steps need.
  std::vector<FormulaStep> piece(size_t first, size_t end) const {
    std::set<Term> used_later;
    for (const FormulaStep& step : std::span(steps_).subspan(end)) {
      if (step.kind == FormulaStep::kCompute) {
        used_later.insert({terms()[step.term].a, terms()[step.term].b});
      } else {
        used_later.insert(step.term);
      }
    }
    std::vector<FormulaStep> steps;
    for (const FormulaStep& step : std::span(steps_).subspan(first, end - first)) {
      steps.push_back(step);
      if (step.kind != FormulaStep::kCompute || !used_later.contains(step.term)) continue;
      const bool sums = terms()[step.term].opcode == Opcode::kGroupSum;
      steps.push_back({sums ? FormulaStep::kStoreGroups : FormulaStep::kStore, step.term});
    }
    return steps;
  }

  Ref room_for(Term term) {
    const int64_t repeats = terms()[term].group;
    stored_[term] = {plan_.temporary(whole_.rows(), whole_.columns() / repeats), repeats};
    return stored_[term].buffer;
  }

  // Launches as many steps as fit, and returns the next.
  size_t launch_from(size_t first) {
    for (size_t end = steps_.size(); end > first; --end) {
      std::optional<FormulaCode> code = compile_formula(expression_, piece(first, end));
      if (!code) continue;
      for (FormulaStep& step : code->outputs) {
        if (!step.output) step.output = room_for(step.term);
      }
      launch_formula(plan_, *code, stored_, whole_);
      return end;
    }
    // One step always fits, unless its group is more than a group of threads holds.
    const FormulaStep& step = steps_[first];
    if (step.kind == FormulaStep::kCompute) {
      add_row_sums(plan_, written_out(terms()[step.term].a), room_for(step.term));
    } else {
      add_formula_copy(plan_, stored_[step.term].buffer, step.output);
    }
    return first + 1;
  }

  // With every element, though it may be a constant or shared among several.
  Ref written_out(Term term) {
    if (stored_[term].buffer.size() == whole_.size()) return stored_[term].buffer;
    const std::array steps = {FormulaStep{FormulaStep::kStore, term, plan_.temporary(whole_.rows(), whole_.columns())}};
    if (const auto code = compile_formula(expression_, steps)) launch_formula(plan_, *code, stored_, whole_);
    return steps[0].output;
  }

  Plan& plan_;
  const Node& node_;
  TensorType whole_;
  Expression expression_;            // With a group sum for each result that is one.
  std::vector<FormulaStep> writes_;  // One for each output, and then any narrow copies.
  std::vector<FormulaStep> steps_;
  std::vector<StoredTerm> stored_;
};

}  // namespace

void add_launches(Plan& plan, const Node& node, const Pointwise& op) { FormulaLowering(plan, node, op).lower(); }

}  // namespace treadle::gpu
