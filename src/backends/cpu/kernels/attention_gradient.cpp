// Flash attention, backward: each tile's probabilities are computed again from the saved log-denominators.
//
// A task normally takes one key-value head of whole sequences, and so owns all that it adds to. A sequence too long for
// that to occupy every thread is done twice over instead: by query tiles for dq, and by key tiles for dk and dv. Either
// way each sum has the same order.
#include "backends/cpu/kernels/attention_tiles.h"

namespace treadle::cpu {
namespace {

struct GradientKernel {
  AttentionInputs in;
  Ref<float> y;
  Ref<float> log_sums;
  Ref<float> dy;
  Ref<float> dq;
  Ref<float> dk;
  Ref<float> dv;
  int64_t longest_whole;  // The longest sequence that one task takes.
};

// Where a sequence is split, the keys of one task. Each packs every query again, so it is several tiles.
constexpr int64_t kKeySpan = 4 * kKeyTile;

// One key-value head, on one thread.
class GradientTask {
 public:
  GradientTask(const GradientKernel& kernel, int64_t kv_head, Scratch& scratch)
      : kernel_(kernel),
        in_(kernel.in),
        kv_head_(kv_head),
        products_(in_, scratch),
        packed_q_(products_.query_form(in_.key_dim, scratch)),
        packed_dy_(products_.query_form(in_.value_dim, scratch)),
        scores_(scratch.take(kKeyTile * in_.query_tile)),
        score_gradients_(scratch.take(kKeyTile * in_.query_tile)) {}

  void run(Range tokens) {
    const std::span sequences = sequences_in(in_.sequences);
    for (const Ref<float>& all : {kernel_.dq, kernel_.dk, kernel_.dv})
      clear_padding(sequences, tokens, in_.key_head(all, kv_head_));
    for_each_tile(sequences, tokens, kKeySpan, [&](const Sequence& sequence, Range span) {
      const Range all{0, sequence.length};
      if (sequence.length > kernel_.longest_whole) {
        sweep(sequence, span, true, {});
        sweep(sequence, all, false, span);
      } else if (span.first == 0) {
        sweep(sequence, all, true, all);
      }
    });
  }

 private:
  // Goes through `queries`, computing their dq if asked, and dk and dv for `own_keys`.
  void sweep(const Sequence& sequence, Range queries, bool want_dq, Range own_keys) {
    for (const Ref<float>& all : {kernel_.dk, kernel_.dv}) clear(key_rows(all, sequence, own_keys));
    for (int64_t head = kv_head_ * in_.group(); head < (kv_head_ + 1) * in_.group(); ++head) {
      for (int64_t first = queries.first; first < queries.end(); first += in_.query_tile) {
        const Range tile{first, std::min(in_.query_tile, queries.end() - first)};
        const bool sees_own_keys = in_.form.visible(tile.first, sequence.length).begin < own_keys.end() &&
                                   in_.form.visible(tile.end() - 1, sequence.length).end > own_keys.first;
        if (want_dq || sees_own_keys) sweep_tile(sequence, head, tile, want_dq, own_keys);
      }
    }
  }

  void sweep_tile(const Sequence& sequence, int64_t head, Range queries, bool want_dq, Range own_keys) {
    const auto query_rows = [&](Ref<float> all) {
      return in_.query_head(all, head).row_block(sequence.start + queries.first, queries.count);
    };
    const Matrix<const float> q = query_rows(in_.q);
    const Matrix<const float> y = query_rows(kernel_.y);
    const Matrix<const float> dy = query_rows(kernel_.dy);
    const Matrix<const float> log_sums = query_rows(kernel_.log_sums);
    const Matrix<float> dq = query_rows(kernel_.dq);
    PerQuery<float> log_sum{};
    PerQuery<float> mean_gradient{};
    for (int64_t i = 0; i < queries.count; ++i) {
      log_sum[i] = log_sums(i, 0);
      mean_gradient[i] = in_.simd->dot(y.row(i), dy.row(i), y.columns);
    }
    products_.pack(q, packed_q_);
    products_.pack(dy, packed_dy_);

    const TileMask mask(in_.form, queries, sequence.length);
    bool started = false;
    mask.for_each_key_tile([&](Range keys) {
      const bool owned = keys.first >= own_keys.first && keys.first < own_keys.end();
      if (!owned && !want_dq) return;
      const Matrix<const float> k = key_rows(in_.k, sequence, keys);
      const Matrix<float> p = products_.dots(k, packed_q_, queries.count, scores_);
      const Matrix<float> ds =
          products_.dots(key_rows(in_.v, sequence, keys), packed_dy_, queries.count, score_gradients_);
      in_.simd->softmax_gradient_tile(mask.over(p, keys), log_sum.data(), mean_gradient.data(), ds.data);
      if (want_dq) products_.mix(ds, true, k, dq, std::exchange(started, true));
      if (!owned) return;
      products_.mix(ds, false, q, key_rows(kernel_.dk, sequence, keys), true);
      products_.mix(p, false, dy, key_rows(kernel_.dv, sequence, keys), true);
    });
  }

  Matrix<float> key_rows(Ref<float> all, const Sequence& sequence, Range keys) const {
    return in_.key_head(all, kv_head_).row_block(sequence.start + keys.first, keys.count);
  }

  const GradientKernel& kernel_;
  const AttentionInputs& in_;
  int64_t kv_head_;
  TileProducts products_;
  Packed packed_q_;
  Packed packed_dy_;
  float* scores_;
  float* score_gradients_;
};

}  // namespace

void add_steps(Plan& plan, const Node& node, const AttentionGradient& op) {
  constexpr int64_t kTaskTokens = 64;
  const AttentionInputs in(plan, node, op.forward);
  const GradientKernel kernel{
      .in = in,
      .y = plan.value(node.inputs[4]),
      .log_sums = plan.value(node.inputs[5]),
      .dy = plan.value(node.inputs[6]),
      .dq = plan.value(node.outputs[0]),
      .dk = plan.value(node.outputs[1]),
      .dv = plan.value(node.outputs[2]),
      // Splitting takes 7 products for 5, so it pays only beyond a thread's fair share.
      .longest_whole = std::max(kKeySpan, in.q.rows * op.forward.kv_heads * 7 / (5 * plan.threads()))};
  const int64_t blocks = ceil_div(in.q.rows, kTaskTokens);
  Scratch sizing;
  const GradientTask sized(kernel, 0, sizing);
  plan.add(
      {.kernel = kernel_name(AttentionGradient::kName, in.q.rows, in.q.columns),
       .reads = {in.q.region, in.k.region, in.v.region, in.sequences.region, kernel.y.region, kernel.log_sums.region,
                 kernel.dy.region},
       .writes = {kernel.dq.region, kernel.dk.region, kernel.dv.region},
       .tasks = blocks * op.forward.kv_heads,
       .scratch_bytes = sizing.used(),
       .operations = [in] { return 2 * in.operations(false); },
       .run =
           [=](int64_t task, std::byte* memory) {
             Scratch scratch(memory);
             const int64_t kv_heads = op.forward.kv_heads;
             GradientTask(kernel, task % kv_heads, scratch).run(piece(kernel.y.rows, kTaskTokens, task / kv_heads));
           }});
}

}  // namespace treadle::cpu
