#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {
namespace {

// The tokens of one sequence, and those before it that its state holds.
struct Timeline {
  Timeline(const Sequence& sequence, Matrix<const float> x, Ref<float> state)
      : tokens(x.row_block(sequence.start, sequence.length)) {
    if (state.region != nullptr) history = {(*state).row(sequence.slot), state.columns / x.columns, x.columns};
    remembers = state.region != nullptr && sequence.position > 0;
  }

  // Null for zeros.
  const float* at(int64_t t) const {
    if (t >= 0) return t < tokens.rows ? tokens.row(t) : nullptr;
    return remembers ? history.row(history.rows + t) : nullptr;
  }

  Matrix<const float> tokens;
  Matrix<float> history;
  bool remembers;
};

// After the convolution, since other tasks may read the old history until then.
void add_history_update(Plan& plan, Ref<float> x, Ref<int32_t> table, Ref<float> state) {
  plan.add_by_rows({"convolution history", {x.region, table.region, state.region}, {state.region}}, x.rows,
                   state.columns, [=](Range tokens) {
                     for_each_tile(sequences_in(table), tokens, x.rows, [&](const Sequence& sequence, Range /*all*/) {
                       const Timeline timeline(sequence, *x, state);
                       for (int64_t j = 0; j < timeline.history.rows; ++j) {
                         const float* row = timeline.at(sequence.length - timeline.history.rows + j);
                         float* out = timeline.history.row(j);
                         row != nullptr ? std::copy_n(row, x.columns, out) : std::fill_n(out, x.columns, 0.0F);
                       }
                     });
                   });
}

}  // namespace

void add_steps(Plan& plan, const Node& node, const ShortConvolution& op) {
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> taps = plan.value(node.inputs[1]);
  const Ref<int32_t> table = plan.value<int32_t>(node.inputs[2]);
  const Ref<float> state = node.inputs.size() > 3 ? plan.value(node.inputs[3]) : Ref<float>{};
  const Ref<float> y = plan.value(node.outputs[0]);
  const int64_t task_rows = rows_per_task(x.columns);
  plan.add({.kernel = kernel_name(ShortConvolution::kName, x.rows, x.columns),
            .reads = {x.region, taps.region, table.region, state.region},
            .writes = {y.region},
            .tasks = ceil_div(x.rows, task_rows),
            .scratch_bytes = 2 * round_up(taps.rows * int64_t{sizeof(float*)}, 64),
            .run = [=, &simd = plan.simd()](int64_t task, std::byte* memory) {
              Scratch scratch(memory);
              const auto** rows = scratch.take<const float*>(taps.rows);
              const auto** weights = scratch.take<const float*>(taps.rows);
              const Range tokens = piece(x.rows, task_rows, task);
              const std::span sequences = sequences_in(table);
              for_each_tile(sequences, tokens, 1, [&](const Sequence& sequence, Range token) {
                const Timeline timeline(sequence, *x, state);
                int64_t count = 0;
                for (int64_t lag = 0; lag < taps.rows; ++lag, ++count) {
                  rows[lag] = timeline.at(op.reverse ? token.first + lag : token.first - lag);
                  weights[lag] = (*taps).row(taps.rows - 1 - lag);
                  if (rows[lag] == nullptr) break;
                }
                simd.sum_products(rows, weights, count, (*y).row(sequence.start + token.first), x.columns);
              });
              clear_padding(sequences, tokens, *y);
            }});
  if (state.region != nullptr) add_history_update(plan, x, table, state);
}

void add_steps(Plan& plan, const Node& node, const TapsGradient& op) {
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> dy = plan.value(node.inputs[1]);
  const Ref<int32_t> table = plan.value<int32_t>(node.inputs[2]);
  const int64_t task_rows = std::max(rows_per_task(x.columns), 8 * op.length);  // The partial sums stay small.
  const Ref<float> partials = plan.temporary(ceil_div(x.rows, task_rows), op.length * x.columns);
  plan.add({.kernel = kernel_name(TapsGradient::kName, x.rows, x.columns),
            .reads = {x.region, dy.region, table.region},
            .writes = {partials.region},
            .tasks = partials.rows,
            .scratch_bytes = 2 * round_up(task_rows * int64_t{sizeof(float*)}, 64),
            .run = [=, &simd = plan.simd()](int64_t task, std::byte* memory) {
              Scratch scratch(memory);
              const auto** earlier = scratch.take<const float*>(task_rows);
              const auto** gradients = scratch.take<const float*>(task_rows);
              for (int64_t lag = 0; lag < op.length; ++lag) {
                int64_t count = 0;
                for_each_tile(sequences_in(table), piece(x.rows, task_rows, task), 1,
                              [&](const Sequence& sequence, Range token) {
                                if (token.first < lag) return;
                                earlier[count] = (*x).row(sequence.start + token.first - lag);
                                gradients[count++] = (*dy).row(sequence.start + token.first);
                              });
                float* out = &(*partials)(task, (op.length - 1 - lag) * x.columns);
                simd.sum_products(earlier, gradients, count, out, x.columns);
              }
            }});
  add_ordered_sum(plan, partials, plan.value(node.outputs[0]), node.accumulates);
}

}  // namespace treadle::cpu
