// Each task sums a fixed part, and the parts are then added in order, so the result does not depend on the threads.
#include <numeric>

#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_ordered_sum(Plan& plan, Ref<float> partials, Ref<float> total, bool accumulate) {
  plan.add_by_rows({.kernel = kernel_name("ordered sum", partials.rows, partials.columns),
                    .reads = {partials.region},
                    .writes = {total.region}},
                   partials.columns, partials.rows, [=, &simd = plan.simd()](Range columns) {
                     float* out = total.data() + columns.first;
                     if (!accumulate) std::fill_n(out, columns.count, 0.0F);
                     if (partials.columns == 1) {  // There may be thousands, so they are added in float64.
                       *out +=
                           static_cast<float>(std::accumulate(partials.data(), partials.data() + partials.rows, 0.0));
                       return;
                     }
                     for (int64_t row = 0; row < partials.rows; ++row) {
                       simd.apply(Opcode::kAdd, out, &(*partials)(row, columns.first), out, columns.count);
                     }
                   });
}

void add_steps(Plan& plan, const Node& node, const Sum& op) {
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> total = plan.value(node.outputs[0]);
  // A sum of everything sees x as rows of this width, the last of which may be short.
  const int64_t width = total.size() == 1 ? 1024 : x.columns;
  const int64_t task_size = rows_per_task(width) * width;
  const Ref<float> partials = plan.temporary(ceil_div(x.size(), task_size), total.size());
  plan.add({.kernel = kernel_name(op.squares ? "sum of squares" : "sum", x.rows, x.columns),
            .reads = {x.region},
            .writes = {partials.region},
            .tasks = partials.rows,
            .scratch_bytes = 2 * round_up(width * int64_t{sizeof(float)}, 64),
            .run = [=, &simd = plan.simd()](int64_t task, std::byte* memory) {
              const Range part = piece(x.size(), task_size, task);
              const float* values = x.data() + part.first;
              float* out = (*partials).row(task);
              if (op.squares && total.size() == 1) {
                *out = simd.dot(values, values, part.count);
                return;
              }
              Scratch scratch(memory);
              float* squares = scratch.take(width);
              float* sums = total.size() == 1 ? scratch.take(width) : out;
              std::fill_n(sums, width, 0.0F);
              for (int64_t first = 0; first < part.count; first += width) {
                const int64_t count = std::min(width, part.count - first);
                if (op.squares) simd.apply(Opcode::kMultiply, values + first, values + first, squares, count);
                simd.apply(Opcode::kAdd, sums, op.squares ? squares : values + first, sums, count);
              }
              if (sums != out) *out = static_cast<float>(std::accumulate(sums, sums + width, 0.0));
            }});
  add_ordered_sum(plan, partials, total, false);
}

}  // namespace treadle::cpu
