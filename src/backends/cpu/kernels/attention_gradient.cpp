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

// Keys are taken this many at a time. With their values and both gradients they fill half of a level-2 cache.
constexpr int64_t kKeySpan = 4 * kKeyTile;

// One key-value head, on one thread.
class GradientTask {
 public:
  GradientTask(const GradientKernel& kernel, int64_t kv_head, Scratch& scratch)
      : kernel_(kernel),
        in_(kernel.in),
        kv_head_(kv_head),
        products_(in_),
        packed_q_(products_.query_form(in_.key_dim, scratch)),
        packed_dy_(products_.query_form(in_.value_dim, scratch)),
        scores_(scratch.take(kKeyTile * in_.query_tile)),
        score_gradients_(scratch.take(kKeyTile * in_.query_tile)),
        q_(products_.dense(in_.query_tile, in_.key_dim, scratch)),
        dq_(products_.dense(in_.query_tile, in_.key_dim, scratch)),
        dy_(products_.dense(in_.query_tile, in_.value_dim, scratch)),
        k_(products_.dense(kKeySpan, in_.key_dim, scratch)),
        dk_(products_.dense(kKeySpan, in_.key_dim, scratch)),
        v_(products_.dense(kKeySpan, in_.value_dim, scratch)),
        dv_(products_.dense(kKeySpan, in_.value_dim, scratch)) {}

  void run(Range tokens) {
    const std::span sequences = sequences_in(in_.sequences);
    for (const Ref<float>& all : {kernel_.dq, kernel_.dk, kernel_.dv}) {
      clear_padding(sequences, tokens, in_.key_head(all, kv_head_));
    }
    for_each_tile(sequences, tokens, kKeySpan, [&](const Sequence& sequence, Range own) {
      const Range all{0, sequence.length};
      const bool split = sequence.length > kernel_.longest_whole;
      if (!split && own.first > 0) return;
      for (int64_t index = 0; index * kKeySpan < all.count; ++index) {
        sweep(sequence, split ? own : all, piece(all.count, kKeySpan, index), {.queries = true, .keys = !split});
      }
      if (split) sweep(sequence, all, own, {.queries = false, .keys = true});
    });
  }

 private:
  // Whose gradients are computed.
  struct Wanted {
    bool queries;
    bool keys;
  };

  bool meet(const Sequence& sequence, Range queries, Range keys) const {
    return in_.form.visible(queries.first, sequence.length).begin < keys.end() &&
           in_.form.visible(queries.end() - 1, sequence.length).end > keys.first;
  }

  // What passes between `queries` and one span of keys.
  void sweep(const Sequence& sequence, Range queries, Range span, Wanted wanted) {
    if (!meet(sequence, queries, span)) return;
    const auto key_rows = [&](Ref<float> all) {
      return in_.key_head(all, kv_head_).row_block(sequence.start + span.first, span.count);
    };
    products_.copy(key_rows(in_.k), k_);
    products_.copy(key_rows(in_.v), v_);
    if (wanted.keys) {
      for (const Matrix<float>& sums : {dk_, dv_}) std::fill_n(sums.data, span.count * sums.stride, 0.0F);
    }
    for (int64_t head = kv_head_ * in_.group(); head < (kv_head_ + 1) * in_.group(); ++head) {
      for (int64_t first = queries.first; first < queries.end(); first += in_.query_tile) {
        const Range tile{first, std::min(in_.query_tile, queries.end() - first)};
        if (meet(sequence, tile, span)) sweep_tile(sequence, head, tile, span, wanted);
      }
    }
    if (!wanted.keys) return;
    products_.copy(dk_, key_rows(kernel_.dk));
    products_.copy(dv_, key_rows(kernel_.dv));
  }

  void sweep_tile(const Sequence& sequence, int64_t head, Range queries, Range span, Wanted wanted) {
    const auto query_rows = [&](Ref<float> all) {
      return in_.query_head(all, head).row_block(sequence.start + queries.first, queries.count);
    };
    const Matrix<float> q = q_.row_block(0, queries.count);
    const Matrix<float> dq = dq_.row_block(0, queries.count);
    const Matrix<float> dy = dy_.row_block(0, queries.count);
    products_.copy(query_rows(in_.q), q);
    products_.copy(query_rows(kernel_.dy), dy);
    products_.pack(q.column_block(0, in_.key_dim), packed_q_);
    products_.pack(dy.column_block(0, in_.value_dim), packed_dy_);
    const Matrix<const float> y = query_rows(kernel_.y);
    const Matrix<const float> log_sums = query_rows(kernel_.log_sums);
    PerQuery<float> log_sum{};
    PerQuery<float> mean_gradient{};
    for (int64_t i = 0; i < queries.count; ++i) {
      log_sum[i] = log_sums(i, 0);
      mean_gradient[i] = in_.simd->dot(y.row(i), dy.row(i), y.columns);
    }
    bool started = in_.form.visible(queries.first, sequence.length).begin < span.first;  // By an earlier span.
    if (wanted.queries && started) products_.copy(query_rows(kernel_.dq), dq);

    const TileMask mask(in_.form, queries, sequence.length);
    mask.for_each_key_tile(span, [&](Range keys) {
      const auto rows = [&](Matrix<float> all) { return all.row_block(keys.first - span.first, keys.count); };
      const Matrix<float> p = products_.dots(rows(k_), packed_q_, queries.count, scores_);
      const Matrix<float> ds = products_.dots(rows(v_), packed_dy_, queries.count, score_gradients_);
      in_.simd->softmax_gradient_tile(mask.over(p, keys), log_sum.data(), mean_gradient.data(), ds.data);
      if (wanted.queries) products_.mix(ds, true, rows(k_), dq, std::exchange(started, true));
      if (!wanted.keys) return;
      products_.mix(ds, false, q, rows(dk_), true);
      products_.mix(p, false, dy, rows(dv_), true);
    });
    if (wanted.queries) products_.copy(dq, query_rows(kernel_.dq));
  }

  const GradientKernel& kernel_;
  const AttentionInputs& in_;
  int64_t kv_head_;
  TileProducts products_;
  Packed packed_q_;
  Packed packed_dy_;
  float* scores_;
  float* score_gradients_;
  // Dense copies. In place, one head's rows are a whole width apart, and fall in only a few cache sets.
  Matrix<float> q_;
  Matrix<float> dq_;
  Matrix<float> dy_;
  Matrix<float> k_;
  Matrix<float> dk_;
  Matrix<float> v_;
  Matrix<float> dv_;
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
