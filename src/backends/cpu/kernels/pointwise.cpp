// Interprets a formula on strips that stay in the level-1 cache, so memory is passed over once however long it is.
#include <hwy/cache_control.h>

#include <algorithm>
#include <numeric>

#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {
namespace {

// Terms that are no longer needed give their strips to later ones, so a long formula takes some 24 of them, 24 KiB.
constexpr int64_t kStrip = 256;

class Formula {
 public:
  Formula(Plan& plan, const Node& node, const Pointwise& op)
      : simd_(&plan.simd()), size_(f32(op.shape).size()), width_(size_) {
    for (const ValueId id : node.inputs) inputs_.push_back(plan.value(id));
    for (const Instruction& instruction : op.expression.instructions()) terms_.push_back({instruction});
    cut_strips(op);
    for (size_t i = 0; i < node.outputs.size(); ++i) add_output(plan, node, op, i);
    assign_strips();
    assign_prefetches();
  }

  int64_t tasks() const { return ceil_div(size_, task_size_); }
  int64_t scratch_bytes() const {
    Scratch scratch;
    carve(scratch);
    return scratch.used();
  }
  // What the tasks write: for a sum down the columns, each task's share of it.
  Ref<float> written(size_t output) const { return outputs_[output].memory; }

  void run(int64_t task, std::byte* memory) const {
    Scratch scratch(memory);
    const Workspace work = carve(scratch);
    for (size_t index = 0; const Slot& term : terms_) {
      if (term.lasting) fill_lasting(term.instruction, work.strips.row(term.strip));
      work.terms[index++] = work.strips.row(term.strip);
    }
    for (const Output& output : outputs_) {
      if (output.kind == Kind::kColumnSums) std::fill_n(output.share(task, tasks()), output.share_size(tasks()), 0.0F);
    }
    const Range elements = piece(size_, task_size_, task);
    for (int64_t first = elements.first; first < elements.end();) {
      const Range strip{first, std::min({strip_, elements.end() - first, width_ - first % width_})};
      compute(strip, work);
      for (const Output& output : outputs_) write(output, work.terms[output.term], strip, task);
      first += strip.count;
    }
  }

 private:
  enum class Kind : uint8_t { kElements, kGroupSums, kColumnSums };

  struct Slot {
    Instruction instruction;
    int64_t strip = 0;
    bool lasting = false;  // The same in every strip.
    bool is_result = false;
    Ref<float> direct;   // An output that it is computed into.
    Ref<float> fetched;  // An input or output whose next strip is fetched meanwhile.
  };

  struct Output {
    Term term;
    Kind kind;
    Ref<float> memory;

    int64_t share_size(int64_t tasks) const { return memory.size() / tasks; }
    float* share(int64_t task, int64_t tasks) const { return memory.data() + task * share_size(tasks); }
  };

  struct Workspace {
    Matrix<float> strips;
    float* sums;          // Of one strip's groups.
    const float** terms;  // Where each term's present strip is.
  };

  Workspace carve(Scratch& scratch) const {
    return {scratch.matrix(strip_count_, round_up(strip_, kMaxLanes)), scratch.take(strip_),
            scratch.take<const float*>(std::ssize(terms_))};
  }

  // A strip is whole groups and whole short rows. It does not cross the end of a long row.
  void cut_strips(const Pointwise& op) {
    int64_t period = op.expression.period();
    const auto fit = [&](int64_t size, int64_t repeats) {
      if (repeats > 1) period = std::lcm(period, repeats);
      if (repeats > 1 || size == size_) return;
      if (size == f32(op.shape).columns() && size > kStrip) {
        width_ = size;
      } else {
        period = std::lcm(period, size);
      }
    };
    for (const Slot& term : terms_) {
      if (term.instruction.opcode == Opcode::kInput)
        fit(inputs_[term.instruction.input].size(), term.instruction.group);
    }
    for (const Pointwise::Result& result : op.results) {
      if (!result.summed_to.empty()) fit(f32(result.summed_to).size(), op.repeats(f32(result.summed_to)));
    }
    strip_ = round_up(kStrip, period);
    // Long formulas take longer for each element, and small batches still need a task for each thread.
    const int64_t floats = std::ssize(terms_) > 16 ? kTaskFloats / 2 : kTaskFloats;
    task_size_ = round_up(floats, width_ == size_ ? strip_ : width_);
  }

  void add_output(Plan& plan, const Node& node, const Pointwise& op, size_t index) {
    const Pointwise::Result& result = op.results[index];
    Output output{result.term, Kind::kElements, plan.value(node.outputs[index])};
    const int64_t size = output.memory.size();
    if (op.repeats(f32(result.summed_to)) > 1) {
      output.kind = Kind::kGroupSums;
    } else if (size != size_) {
      output.kind = Kind::kColumnSums;
      output.memory = plan.temporary(tasks() * (size == width_ ? 1 : strip_ / size), size);
    } else if (std::ranges::none_of(node.inputs,
                                    [&](ValueId id) { return plan.graph().alias(id, node.outputs[index]); })) {
      // An output that is also an input is written last, when nothing needs the old values.
      terms_[result.term].direct = output.memory;
    }
    terms_[result.term].is_result = true;
    outputs_.push_back(output);
  }

  void assign_strips() {
    std::vector<Term> last_use(terms_.size(), kNoTerm);
    for (Term index = 0; Slot& term : terms_) {
      const Instruction& instruction = term.instruction;
      for (const Term operand : {instruction.a, instruction.b}) {
        if (operand != kNoTerm) last_use[operand] = index;
      }
      const int64_t input_size = instruction.opcode == Opcode::kInput ? inputs_[instruction.input].size() : size_;
      term.lasting = instruction.opcode == Opcode::kConstant ||
                     (instruction.group == 1 && input_size != size_ && input_size != width_);
      if (term.lasting) term.strip = strip_count_++;
      ++index;
    }
    std::vector<int64_t> free;
    for (Term index = 0; Slot& term : terms_) {
      for (const Term operand : {term.instruction.a, term.instruction.b}) {
        if (operand == kNoTerm || last_use[operand] != index) continue;
        if (!terms_[operand].lasting && !terms_[operand].is_result) free.push_back(terms_[operand].strip);
        last_use[operand] = kNoTerm;
      }
      ++index;
      if (term.lasting) continue;
      if (free.empty()) free.push_back(strip_count_++);
      term.strip = free.back();
      free.pop_back();
    }
  }

  // Or memory would be idle while a strip is computed, and arithmetic while the next arrives.
  void assign_prefetches() {
    std::vector<Ref<float>> streams;
    for (const Ref<float>& input : inputs_) {
      if (input.size() == size_) streams.push_back(input);
    }
    for (const Output& output : outputs_) {
      if (output.kind == Kind::kElements) streams.push_back(output.memory);
    }
    std::vector<Slot*> busy;
    for (Slot& term : terms_) {
      if (term.instruction.a != kNoTerm) busy.push_back(&term);
    }
    if (size_ <= task_size_ || busy.size() < streams.size()) return;
    for (size_t i = 0; i < streams.size(); ++i) busy[i * busy.size() / streams.size()]->fetched = streams[i];
  }

  void fill_lasting(const Instruction& instruction, float* strip) const {
    const bool constant = instruction.opcode == Opcode::kConstant;
    const float* values = constant ? &instruction.constant : inputs_[instruction.input].data();
    const int64_t size = constant ? 1 : inputs_[instruction.input].size();
    if (size == 1) return simd_->spread(values, 1, strip_, strip);
    for (int64_t first = 0; first < strip_; first += size) std::copy_n(values, size, strip + first);
  }

  void compute(Range strip, const Workspace& work) const {
    for (const float** place = work.terms; const Slot& term : terms_) {
      const float*& values = *place++;
      if (term.lasting) continue;
      const Instruction& instruction = term.instruction;
      const int64_t group = instruction.group;
      float* out = term.direct.region != nullptr ? term.direct.data() + strip.first : work.strips.row(term.strip);
      values = out;
      if (term.fetched.region != nullptr) {
        const float* next = term.fetched.data() + strip.end();
        for (int64_t i = 0; i < strip.count; i += kMaxLanes) hwy::Prefetch(next + i);
      }
      if (instruction.opcode == Opcode::kGroupSum) {
        simd_->sum_groups(work.terms[instruction.a], strip.count / group, group, work.sums);
        simd_->spread(work.sums, strip.count / group, group, out);
      } else if (instruction.opcode != Opcode::kInput) {
        const float* b = instruction.b == kNoTerm ? nullptr : work.terms[instruction.b];
        simd_->apply(instruction.opcode, work.terms[instruction.a], b, out, strip.count);
      } else if (const Ref<float>& input = inputs_[instruction.input]; group > 1) {
        simd_->spread(input.data() + strip.first / group, strip.count / group, group, out);
      } else {
        const float* stored = input.data() + (input.size() == size_ ? strip.first : strip.first % width_);
        // A result that is just an input must outlast the writing of other results over that input.
        values = term.is_result ? std::copy_n(stored, strip.count, out) - strip.count : stored;
      }
    }
  }

  void write(const Output& output, const float* values, Range strip, int64_t task) const {
    if (output.kind == Kind::kElements) {
      float* out = output.memory.data() + strip.first;
      if (values != out) std::copy_n(values, strip.count, out);
    } else if (output.kind == Kind::kGroupSums) {
      const int64_t group = size_ / output.memory.size();
      simd_->sum_groups(values, strip.count / group, group, output.memory.data() + strip.first / group);
    } else {
      float* sums = output.share(task, tasks()) + (output.memory.columns == width_ ? strip.first % width_ : 0);
      simd_->apply(Opcode::kAdd, sums, values, sums, strip.count);
    }
  }

  const Simd* simd_;
  int64_t size_;
  int64_t width_;  // A strip does not cross a multiple of this.
  int64_t strip_ = 0;
  int64_t strip_count_ = 0;
  int64_t task_size_ = 0;
  std::vector<Slot> terms_;
  std::vector<Ref<float>> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace

void add_steps(Plan& plan, const Node& node, const Pointwise& op) {
  const Formula formula(plan, node, op);
  const TensorType type = f32(op.shape);
  const std::string name = "pointwise, " + std::to_string(op.expression.instructions().size()) + " terms";
  Step step{.kernel = kernel_name(name, type.rows(), type.columns()),
            .tasks = formula.tasks(),
            .scratch_bytes = formula.scratch_bytes(),
            .run = [formula](int64_t task, std::byte* scratch) { formula.run(task, scratch); }};
  for (const ValueId id : node.inputs) step.reads.push_back(plan.value(id).region);
  for (size_t i = 0; i < node.outputs.size(); ++i) step.writes.push_back(formula.written(i).region);
  plan.add(std::move(step));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Ref<float> output = plan.value(node.outputs[i]);
    if (formula.written(i).region != output.region) add_ordered_sum(plan, formula.written(i), output, false);
  }
}

}  // namespace treadle::cpu
