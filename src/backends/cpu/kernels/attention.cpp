// Flash attention, forward: a running softmax over key tiles.
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/attention_tiles.h"

namespace treadle::cpu {
namespace {

struct ForwardKernel {
  AttentionInputs in;
  Ref<const int32_t> pages;  // With no region where keys are the batch's own rows.
  Ref<float> y;
  Ref<float> log_sums;

  bool paged() const { return pages.region != nullptr; }
};

// One head, on one thread.
class ForwardTask {
 public:
  ForwardTask(const ForwardKernel& kernel, int64_t head, Scratch& scratch)
      : kernel_(kernel),
        in_(kernel.in),
        head_(head),
        products_(in_),
        packed_queries_(products_.query_form(in_.key_dim, scratch)),
        scores_(scratch.take(kKeyTile * in_.query_tile)),
        mixed_(products_.dense(in_.query_tile, in_.value_dim, scratch)),
        values_(products_.dense(kKeyTile, in_.value_dim, scratch)) {}

  void run(Range tokens) {
    const std::span sequences = sequences_in(in_.sequences);
    clear_padding(sequences, tokens, in_.query_head(kernel_.y, head_));
    clear_padding(sequences, tokens, in_.query_head(kernel_.log_sums, head_));
    for_each_tile(sequences, tokens, in_.query_tile,
                  [&](const Sequence& sequence, Range queries) { attend(sequence, queries); });
  }

 private:
  void attend(const Sequence& sequence, Range queries) {
    const auto query_rows = [&](Ref<float> all) {
      return in_.query_head(all, head_).row_block(sequence.start + queries.first, queries.count);
    };
    const int64_t past = kernel_.paged() ? sequence.position : 0;
    const TileMask mask(in_.form, {past + queries.first, queries.count}, past + sequence.length);
    const Matrix<const float> q = query_rows(in_.q);
    const Matrix<float> mixed = mixed_.row_block(0, queries.count);
    // With lanes for queries, a lone one would leave nearly all of them idle.
    const bool alone = queries.count == 1 && in_.form.soft_cap == 0;
    if (!alone) products_.pack(q, packed_queries_);
    largest_.fill(std::numeric_limits<float>::lowest());
    sum_.fill(0);

    bool started = false;
    mask.for_each_key_tile({0, past + sequence.length}, [&](Range keys) {
      const int64_t row =
          kernel_.paged() ? cache_row(*kernel_.pages, sequence, keys.first) : sequence.start + keys.first;
      const auto key_rows = [&](Ref<float> all) {
        return in_.key_head(all, head_ / in_.group()).row_block(row, keys.count);
      };
      Matrix<float> weights{scores_, keys.count, 1};
      if (alone) {
        weigh_for_one(key_rows(in_.k), q.data);
      } else {
        weights = products_.dots(key_rows(in_.k), packed_queries_, queries.count, scores_);
        in_.simd->softmax_tile(mask.over(weights, keys), largest_.data(), sum_.data(), rescale_.data());
      }
      for (int64_t i = 0; started && i < queries.count; ++i) {
        if (rescale_[i] != 1) in_.simd->scale(mixed.row(i), rescale_[i], mixed.row(i), mixed.columns);
      }
      Matrix<float> values = key_rows(in_.v);
      if (values.columns != values_.columns) {
        products_.copy(values, values_);
        values = values_.row_block(0, keys.count);
      }
      products_.mix(weights, true, values, mixed, std::exchange(started, true));
    });

    const Matrix<float> y = query_rows(kernel_.y);
    const Matrix<float> log_sums = query_rows(kernel_.log_sums);
    for (int64_t i = 0; i < queries.count; ++i) {
      in_.simd->scale(mixed.row(i), 1 / sum_[i], y.row(i), y.columns);
      log_sums(i, 0) = largest_[i] + std::log(sum_[i]);
    }
  }

  // What softmax_tile does, for one query that sees all of `keys`.
  void weigh_for_one(Matrix<const float> keys, const float* query) {
    in_.simd->dot_rows(keys, query, in_.form.scale, scores_);
    const Exponentials tile = in_.simd->exponentiate(scores_, keys.rows, largest_[0]);
    rescale_[0] = std::exp(largest_[0] - tile.largest);
    largest_[0] = tile.largest;
    sum_[0] = sum_[0] * rescale_[0] + tile.sum;
  }

  const ForwardKernel& kernel_;
  const AttentionInputs& in_;
  int64_t head_;
  TileProducts products_;
  Packed packed_queries_;
  float* scores_;
  Matrix<float> mixed_;
  Matrix<float> values_;  // A padded copy, for heads that are not whole vectors.
  PerQuery<float> largest_{};
  PerQuery<float> sum_{};
  PerQuery<float> rescale_{};
};

}  // namespace

void add_steps(Plan& plan, const Node& node, const Attention& op) {
  const ForwardKernel kernel{
      .in = {plan, node, op},
      .pages = node.inputs.size() > 4 ? plan.value<const int32_t>(node.inputs[4]) : Ref<const int32_t>{},
      .y = plan.value(node.outputs[0]),
      .log_sums = plan.value(node.outputs[1])};
  const AttentionInputs& in = kernel.in;
  // A task keeps one head's keys in its cache for several tiles, unless that would leave threads without work.
  const int64_t task_tokens = std::clamp<int64_t>(in.q.rows * op.heads / (8 * plan.threads()), 1, 256);
  const int64_t blocks = ceil_div(in.q.rows, task_tokens);
  Scratch sizing;
  const ForwardTask sized(kernel, 0, sizing);
  plan.add({.kernel = kernel_name(Attention::kName, in.q.rows, in.q.columns),
            .reads = {in.q.region, in.k.region, in.v.region, in.sequences.region, kernel.pages.region},
            .writes = {kernel.y.region, kernel.log_sums.region},
            .tasks = blocks * op.heads,
            .scratch_bytes = sizing.used(),
            .operations = [kernel] { return kernel.in.operations(kernel.paged()); },
            .run =
                [=](int64_t task, std::byte* memory) {
                  Scratch scratch(memory);
                  ForwardTask(kernel, task % op.heads, scratch).run(piece(kernel.y.rows, task_tokens, task / op.heads));
                }});
}

}  // namespace treadle::cpu
