// A task is one head of the sequences that start within its tokens.
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {
namespace {

class ScanShape {
 public:
  // `by_heads` gives all the sequences of a head to one task.
  ScanShape(Plan& plan, const Node& node, const Scan& op, bool by_heads = false)
      : op_(op),
        start_(op.has_start ? plan.value(node.inputs[op.operand_count()]) : Ref<float>{}),
        table_(plan.value<int32_t>(node.inputs[Scan::kSequences])),
        operands_(plan.values(std::span(node.inputs).subspan(Scan::kV, op.operand_count() - Scan::kV))),
        tokens_(operands_[0].rows),
        value_dim_(operands_[0].columns / op.heads),
        key_dim_(operands_[1].columns / op.heads),
        // Enough tasks to even out ragged sequences, and few enough that most find one.
        task_tokens_(by_heads ? tokens_ : std::max<int64_t>(tokens_ / (8 * plan.threads()), 1)) {}

  // All of a step but what it writes. `products` counts those of the state's size for each token.
  template <class Run>
  Step step(std::string_view name, int products, const std::vector<Ref<float>>& padded, Run run) const {
    Scratch sizing;
    carve(sizing);
    Step step{.kernel = kernel_name(name, tokens_, op_.heads * key_dim_),
              .reads = regions_of(operands_),
              .writes = regions_of(padded),
              .tasks = ceil_div(tokens_, task_tokens_) * op_.heads,
              .scratch_bytes = sizing.used()};
    step.reads.insert(step.reads.end(), {table_.region, start_.region});
    step.operations = [table = table_, each = 2.0 * products * static_cast<double>(op_.heads * state_size())] {
      const std::span sequences = sequences_in(table);
      return sequences.empty() ? 0 : each * static_cast<double>(sequences.back().end());
    };
    step.run = [shape = *this, padded, run](int64_t task, std::byte* memory) {
      Scratch scratch(memory);
      const ScanWorkspace work = shape.carve(scratch);
      const std::span sequences = sequences_in(shape.table_);
      const Range tokens = piece(shape.tokens_, shape.task_tokens_, task / shape.op_.heads);
      const int64_t head = task % shape.op_.heads;
      for_each_tile(sequences, tokens, shape.tokens_,
                    [&](const Sequence& sequence, Range /*all*/) { run(Head{shape, sequence, head}, work); });
      for (size_t i = 0; head == 0 && i < padded.size(); ++i) clear_padding(sequences, tokens, *padded[i]);
    };
    return step;
  }

  // One head of one sequence.
  struct Head {
    const ScanShape& shape;
    Sequence sequence;
    int64_t index;

    Matrix<float> of(Ref<float> all) const {
      const int64_t width = all.columns / shape.op_.heads;
      return (*all).block(sequence.start, sequence.length, index * width, width);
    }
    template <class T>
    ScanRows<T> of(const std::vector<Ref<float>>& all) const {
      return {of(all[0]), of(all[1]), of(all[2]),
              of(all[3]), of(all[4]), all.size() > 5 ? of(all[5]) : Matrix<float>{}};
    }
    ScanRows<const float> inputs() const { return of<const float>(shape.operands_); }
    Matrix<float> state(Ref<float> all) const {
      return {&(*all)(sequence.slot, index * shape.state_size()), shape.key_dim_, shape.value_dim_};
    }
    // Of [heads, key_dim, value_dim]; empty if `all` is none.
    Matrix<float> own(Ref<float> all) const {
      return all.region != nullptr ? (*all).row_block(index * shape.key_dim_, shape.key_dim_) : Matrix<float>{};
    }
    Matrix<float> start() const { return own(shape.start_); }
    Matrix<float> checkpoints(Ref<float> all) const {
      const int64_t size = shape.state_size();
      return (*all).block(sequence.start / kScanChunk, ceil_div(sequence.length, kScanChunk), index * size, size);
    }
  };

 private:
  int64_t state_size() const { return key_dim_ * value_dim_; }

  ScanWorkspace carve(Scratch& scratch) const {
    constexpr int64_t kC = kScanChunk;
    const int64_t keys = round_up(key_dim_, kMaxLanes);
    const int64_t values = round_up(value_dim_, kMaxLanes);
    const int64_t writers = op_.has_b ? 2 * kC : kC;
    return {.decays = scratch.matrix(kC + 1, keys),
            .faded = scratch.matrix(1, keys),
            .readers = scratch.matrix(2 * kC + 1, keys),
            .writers = scratch.matrix(writers, keys),
            .faded_writers = scratch.matrix(writers, keys),
            .memory = scratch.matrix(keys + writers, values),
            .weights = scratch.matrix(2 * kC, keys + writers),
            .transposed_memory = scratch.matrix(values, keys + writers),
            .dstate = scratch.matrix(keys, values),
            .transposed_dstate = scratch.matrix(values, keys),
            .dvalues = scratch.matrix(writers + kC, values),
            .dweights = scratch.matrix(2 * kC + 1, keys + writers),
            .dwriters = scratch.matrix(writers, keys)};
  }

  Scan op_;
  Ref<float> start_;
  Ref<int32_t> table_;
  std::vector<Ref<float>> operands_;  // From v on.
  int64_t tokens_;
  int64_t value_dim_;
  int64_t key_dim_;
  int64_t task_tokens_;
};

}  // namespace

void add_steps(Plan& plan, const Node& node, const Scan& op) {
  const ScanRoutines routines = plan.simd().scans[op.has_b ? 1 : 0];
  const bool stateful = node.inputs.size() > op.input_count();
  const Ref<float> out = plan.value(node.outputs[0]);
  const Ref<float> second = plan.is_needed(node.outputs[1]) ? plan.value(node.outputs[1]) : Ref<float>{};
  const auto run = [=, &simd = plan.simd()](const ScanShape::Head& head, const ScanWorkspace& work) {
    if (!stateful) {
      const Matrix<float> checkpoints = second.region != nullptr ? head.checkpoints(second) : Matrix<float>{};
      return routines.forward(head.inputs(), head.start(), {}, checkpoints, head.of(out), work);
    }
    const Matrix<float> state = head.state(second);
    if (head.sequence.position == 0) op.has_start ? simd.copy_rows(head.start(), state) : clear(state);
    if (head.sequence.length < kScanChunk) return routines.steps(head.inputs(), state, head.of(out), work.faded.data);
    routines.forward(head.inputs(), state, state, {}, head.of(out), work);
  };
  Step step = ScanShape(plan, node, op).step(Scan::kName, op.has_b ? 4 : 3, {out}, run);
  step.writes.push_back(second.region);
  plan.add(std::move(step));
}

void add_steps(Plan& plan, const Node& node, const ScanGradient& op) {
  const ScanRoutines routines = plan.simd().scans[op.forward.has_b ? 1 : 0];
  const bool has_start = op.forward.has_start;
  const Ref<float> checkpoints = plan.value(node.inputs[op.forward.input_count()]);
  const Ref<float> dout = plan.value(node.inputs.back());
  const std::vector<Ref<float>> gradients = plan.values(std::span(node.outputs).first(op.forward.operand_count() - 1));
  const Ref<float> dstart = has_start ? plan.value(node.outputs.back()) : Ref<float>{};
  if (has_start) plan.clear(dstart);
  const auto run = [=, &simd = plan.simd()](const ScanShape::Head& head, const ScanWorkspace& work) {
    routines.backward(head.inputs(), head.start(), head.checkpoints(checkpoints), head.of(dout),
                      head.of<float>(gradients), work);
    const Matrix<float> sum = head.own(dstart);
    for (int64_t key = 0; key < sum.rows; ++key) {
      simd.apply(Opcode::kAdd, sum.row(key), work.dstate.row(key), sum.row(key), sum.columns);
    }
  };
  Step step =
      ScanShape(plan, node, op.forward, has_start).step(ScanGradient::kName, op.forward.has_b ? 8 : 6, gradients, run);
  step.reads.insert(step.reads.end(), {checkpoints.region, dout.region});
  step.writes.push_back(dstart.region);
  plan.add(std::move(step));
}

}  // namespace treadle::cpu
