// Interprets a formula on strips that stay in the level-1 cache, so memory is passed over once however long it is.
#include <hwy/cache_control.h>

#include <algorithm>

#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {
namespace {

// A formula of 24 terms then fills 24 KiB.
constexpr int64_t kStrip = 256;

class Formula {
 public:
  Formula(Plan& plan, const Node& node, const Pointwise& op)
      : simd_(&plan.simd()), instructions_(op.expression.instructions()), results_(op.results) {
    const TensorType type = f32(op.shape);
    size_ = width_ = type.size();
    for (const ValueId id : node.inputs) {
      const Ref<float> input = inputs_.emplace_back(plan.value(id));
      if (input.size() != size_ && input.size() != 1) width_ = type.columns();
    }
    written_directly_.assign(instructions_.size(), -1);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      outputs_.push_back(plan.value(node.outputs[i]));
      // An output that is also an input is written last, when nothing needs the old values.
      const bool in_place =
          std::ranges::any_of(node.inputs, [&](ValueId id) { return plan.graph().alias(id, node.outputs[i]); });
      if (!in_place) written_directly_[results_[i]] = static_cast<int>(i);
    }
  }

  int64_t size() const { return size_; }
  int64_t scratch_bytes() const {
    return std::ssize(instructions_) * int64_t{kStrip * sizeof(float) + sizeof(float*)} + 64;
  }

  void run(Range elements, std::byte* memory) const {
    Scratch scratch(memory);
    const Matrix<float> strips = scratch.matrix(std::ssize(instructions_), kStrip);
    const auto** terms = scratch.take<const float*>(strips.rows);  // Where each term's present strip is.
    for (int64_t term = 0; term < strips.rows; ++term) {
      const Instruction& instruction = instructions_[term];
      terms[term] = strips.row(term);
      if (instruction.opcode == Opcode::kConstant) std::fill_n(strips.row(term), kStrip, instruction.constant);
      if (instruction.opcode == Opcode::kInput && inputs_[instruction.input].size() == 1) {
        std::fill_n(strips.row(term), kStrip, *inputs_[instruction.input].data());
      }
    }
    for (int64_t first = elements.first; first < elements.end();) {
      const int64_t count = std::min({kStrip, elements.end() - first, width_ - first % width_});
      run_strip({first, count}, strips, terms);
      first += count;
    }
  }

 private:
  void run_strip(Range strip, Matrix<float> strips, const float** terms) const {
    for (int64_t term = 0; term < strips.rows; ++term) {
      const Instruction& instruction = instructions_[term];
      if (instruction.opcode == Opcode::kConstant) continue;
      if (instruction.opcode == Opcode::kInput) {
        const Ref<float>& input = inputs_[instruction.input];
        if (input.size() == 1) continue;
        terms[term] = input.data() + (input.size() == size_ ? strip.first : strip.first % width_);
        // A result that is just an input must outlast the writing of other results over that input.
        if (results_.size() > 1 && std::ranges::find(results_, term) != results_.end()) {
          terms[term] = std::copy_n(terms[term], strip.count, strips.row(term)) - strip.count;
        }
        continue;
      }
      const int output = written_directly_[term];
      float* out = output >= 0 ? outputs_[output].data() + strip.first : strips.row(term);
      const float* b = instruction.b == kNoTerm ? nullptr : terms[instruction.b];
      simd_->apply(instruction.opcode, terms[instruction.a], b, out, strip.count);
      terms[term] = out;
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      float* out = outputs_[i].data() + strip.first;
      if (terms[results_[i]] != out) std::copy_n(terms[results_[i]], strip.count, out);
    }
  }

  const Simd* simd_;
  std::vector<Instruction> instructions_;
  std::vector<Term> results_;
  std::vector<Ref<float>> inputs_;
  std::vector<Ref<float>> outputs_;
  std::vector<int> written_directly_;  // For each term, the output that it is computed into, or -1.
  int64_t size_;
  int64_t width_;  // A strip does not cross a multiple of this.
};

}  // namespace

void add_steps(Plan& plan, const Node& node, const Pointwise& op) {
  const Formula formula(plan, node, op);
  const TensorType type = f32(op.shape);
  const std::string name = "pointwise, " + std::to_string(op.expression.instructions().size()) + " terms";
  Step step{.kernel = kernel_name(name, type.rows(), type.columns()),
            .tasks = ceil_div(formula.size(), kTaskFloats),
            .scratch_bytes = formula.scratch_bytes(),
            .run = [formula](int64_t task, std::byte* scratch) {
              formula.run(piece(formula.size(), kTaskFloats, task), scratch);
            }};
  for (const ValueId id : node.inputs) step.reads.push_back(plan.value(id).region);
  for (const ValueId id : node.outputs) step.writes.push_back(plan.value(id).region);
  plan.add(std::move(step));
}

}  // namespace treadle::cpu
