// Flash attention, forward: a running softmax over key tiles.
//
// A tile of queries is some tokens of one head. A decoded token has no neighbours, so where heads share their keys its
// tile is those heads instead, and the cache is read once. Threads then share out the keys, and their results are
// merged.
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
  bool splits_keys() const { return paged() && in.group() > 1; }
  bool splits_keys_of(const Sequence& sequence) const { return splits_keys() && sequence.length == 1; }
};

// Attention for one tile of queries at a time, on one thread.
class RunningSoftmax {
 public:
  RunningSoftmax(const ForwardKernel& kernel, Scratch& scratch)
      : kernel_(kernel),
        in_(kernel.in),
        products_(in_),
        packed_queries_(products_.query_form(in_.key_dim, scratch)),
        scores_(scratch.take(kKeyTile * in_.query_tile)),
        mixed_(products_.dense(in_.query_tile, in_.value_dim, scratch)),
        values_(products_.dense(kKeyTile, in_.value_dim, scratch)) {}

  static int64_t scratch_bytes(const ForwardKernel& kernel) {
    Scratch sizing;
    const RunningSoftmax sized(kernel, sizing);
    return sizing.used();
  }

  // Over the keys within `span`, of which each query sees some.
  void attend(const Sequence& sequence, int64_t kv_head, Matrix<const float> q, const TileMask& mask, Range span) {
    const Matrix<float> mixed = mixed_.row_block(0, q.rows);
    // With lanes for queries, so few would leave most of them idle.
    const bool few = mask.is_uniform() && 2 * q.rows <= in_.simd->lanes && in_.form.soft_cap == 0;
    if (!few) products_.pack(q, packed_queries_);
    largest_.fill(std::numeric_limits<float>::lowest());
    sum_.fill(0);

    bool started = false;
    mask.for_each_key_tile(span, [&](Range keys) {
      const int64_t row =
          kernel_.paged() ? cache_row(*kernel_.pages, sequence, keys.first) : sequence.start + keys.first;
      const auto key_rows = [&](Ref<float> all) { return in_.key_head(all, kv_head).row_block(row, keys.count); };
      const Matrix<float> weights = few ? weigh_few(key_rows(in_.k), q) : weigh(key_rows(in_.k), q.rows, mask, keys);
      for (int64_t i = 0; started && i < q.rows; ++i) {
        if (rescale_[i] != 1) in_.simd->scale(mixed.row(i), rescale_[i], mixed.row(i), mixed.columns);
      }
      Matrix<float> values = key_rows(in_.v).column_block(0, in_.value_dim);
      if (values.columns != values_.columns) {
        products_.copy(values, values_);
        values = values_.row_block(0, keys.count);
      }
      products_.mix(weights, !few, values, mixed, std::exchange(started, true));
    });
  }

  // Each has a row for each query.
  void write(Matrix<float> y, Matrix<float> log_sums) const {
    for (int64_t i = 0; i < y.rows; ++i) {
      in_.simd->scale(mixed_.row(i), 1 / sum_[i], y.row(i), y.columns);
      log_sums(i, 0) = largest_[i] + std::log(sum_[i]);
    }
  }

 private:
  // Gives a row for each key.
  Matrix<float> weigh(Matrix<const float> k, int64_t query_count, const TileMask& mask, Range keys) {
    const Matrix<float> weights = products_.dots(k, packed_queries_, query_count, scores_);
    in_.simd->softmax_tile(mask.over(weights, keys), largest_.data(), sum_.data(), rescale_.data());
    return weights;
  }

  // Gives a row for each query. They see all of k.
  Matrix<float> weigh_few(Matrix<const float> k, Matrix<const float> q) {
    const Matrix<float> weights{scores_, q.rows, k.rows, kKeyTile};
    for (int64_t i = 0; i < q.rows; ++i) {
      in_.simd->dot_rows(k, q.row(i), in_.form.scale, weights.row(i));
      const Exponentials tile = in_.simd->exponentiate(weights.row(i), k.rows, largest_[i]);
      rescale_[i] = std::exp(largest_[i] - tile.largest);
      largest_[i] = tile.largest;
      sum_[i] = sum_[i] * rescale_[i] + tile.sum;
    }
    return weights;
  }

  const ForwardKernel& kernel_;
  const AttentionInputs& in_;
  TileProducts products_;
  Packed packed_queries_;
  float* scores_;
  Matrix<float> mixed_;
  Matrix<float> values_;  // A padded copy, for heads that are not whole vectors.
  PerQuery<float> largest_{};
  PerQuery<float> sum_{};
  PerQuery<float> rescale_{};
};

void attend_tokens(const ForwardKernel& kernel, int64_t head, Range tokens, Scratch scratch) {
  const AttentionInputs& in = kernel.in;
  const std::span sequences = sequences_in(in.sequences);
  clear_padding(sequences, tokens, in.query_head(kernel.y, head));
  clear_padding(sequences, tokens, in.query_head(kernel.log_sums, head));
  RunningSoftmax softmax(kernel, scratch);
  for_each_tile(sequences, tokens, in.query_tile, [&](const Sequence& sequence, Range queries) {
    if (kernel.splits_keys_of(sequence)) return;
    const auto query_rows = [&](Ref<float> all) {
      return in.query_head(all, head).row_block(sequence.start + queries.first, queries.count);
    };
    const int64_t past = kernel.paged() ? sequence.position : 0;
    const TileMask mask(in.form, {past + queries.first, queries.count}, past + sequence.length);
    softmax.attend(sequence, head / in.group(), query_rows(in.q), mask, {0, past + sequence.length});
    softmax.write(query_rows(kernel.y), query_rows(kernel.log_sums));
  });
}

// Decoded tokens, whose keys are cut into parts. The cuts depend only on the position, so a result depends neither on
// the number of threads nor on the rest of the batch.
class SplitKeys {
 public:
  SplitKeys(Plan& plan, const ForwardKernel& kernel)
      : kernel_(kernel),
        sequences_(std::min(kernel.y.rows, kernel.pages.rows)),
        parts_(std::min(ceil_div(kTokenTasks, kernel.in.form.kv_heads),
                        ceil_div(kernel.pages.columns * kPageTokens, kPartUnit))),
        partial_y_(plan.temporary(sequences_ * parts_, kernel.y.columns)),
        partial_log_sums_(plan.temporary(sequences_ * parts_, kernel.log_sums.columns)) {}

  void add_to(Plan& plan, Step attend_step) const {
    const Attention& form = kernel_.in.form;
    attend_step.kernel = kernel_name("attention in parts", kernel_.in.q.rows, kernel_.in.q.columns);
    attend_step.writes = {partial_y_.region, partial_log_sums_.region};
    attend_step.tasks = sequences_ * parts_ * form.kv_heads;
    attend_step.run = [*this](int64_t task, std::byte* memory) {
      const int64_t kv_heads = kernel_.in.form.kv_heads;
      attend(task / kv_heads / parts_, task / kv_heads % parts_, task % kv_heads, Scratch(memory));
    };
    plan.add(std::move(attend_step));
    plan.add_by_rows({kernel_name("attention merge", kernel_.y.rows, kernel_.y.columns),
                      {partial_y_.region, partial_log_sums_.region, kernel_.in.sequences.region},
                      {partial_y_.region, kernel_.y.region, kernel_.log_sums.region}},
                     sequences_ * form.heads, parts_ * kernel_.in.value_dim, [*this, heads = form.heads](Range rows) {
                       for (int64_t row = rows.first; row < rows.end(); ++row) merge(row / heads, row % heads);
                     });
  }

 private:
  static constexpr int64_t kTokenTasks = 32;
  static constexpr int64_t kPartUnit = 2 * kKeyTile;  // Enough to outweigh packing the queries and merging.

  // Null if the table's row holds no decoded token.
  const Sequence* decoded(int64_t index) const {
    const std::span sequences = sequences_in(kernel_.in.sequences);
    return index < std::ssize(sequences) && kernel_.splits_keys_of(sequences[index]) ? &sequences[index] : nullptr;
  }

  // May be empty.
  Range keys_of(const Sequence& sequence, int64_t part) const {
    const KeyRange seen = kernel_.in.form.visible(sequence.position, sequence.position + 1);
    const Range keys = share(seen.end - seen.begin, kPartUnit, parts_, part);
    return {seen.begin + keys.first, keys.count};
  }

  void attend(int64_t index, int64_t part, int64_t kv_head, Scratch scratch) const {
    const Sequence* sequence = decoded(index);
    const Range keys = sequence == nullptr ? Range{} : keys_of(*sequence, part);
    if (keys.count == 0) return;
    const AttentionInputs& in = kernel_.in;
    RunningSoftmax softmax(kernel_, scratch);
    for (int64_t tile = 0; tile * in.query_tile < in.group(); ++tile) {
      const Range heads = piece(in.group(), in.query_tile, tile);
      const auto head_rows = [&](Ref<float> all, int64_t row) {
        const Matrix<float> by_head{(*all).row(row), in.form.heads, all.columns / in.form.heads};
        return by_head.row_block(kv_head * in.group() + heads.first, heads.count);
      };
      const TileMask mask(in.form, {sequence->position, 1}, sequence->position + 1, heads.count);
      softmax.attend(*sequence, kv_head, head_rows(in.q, sequence->start), mask, keys);
      softmax.write(head_rows(partial_y_, index * parts_ + part), head_rows(partial_log_sums_, index * parts_ + part));
    }
  }

  // A part weighs as much as its share of the softmax's denominator.
  void merge(int64_t index, int64_t head) const {
    const Sequence* sequence = decoded(index);
    if (sequence == nullptr) return;
    const AttentionInputs& in = kernel_.in;
    std::array<float*, kTokenTasks> rows{};
    std::array<float, kTokenTasks> weights{};
    int64_t count = 0;
    for (int64_t part = 0; part < parts_; ++part) {
      if (keys_of(*sequence, part).count == 0) continue;
      rows[count] = in.query_head(partial_y_, head).row(index * parts_ + part);
      weights[count++] = (*partial_log_sums_)(index * parts_ + part, head);
    }
    const Exponentials total = in.simd->exponentiate(weights.data(), count, std::numeric_limits<float>::lowest());
    (*kernel_.log_sums)(sequence->start, head) = total.largest + std::log(total.sum);
    float* y = in.query_head(kernel_.y, head).row(sequence->start);
    in.simd->scale(rows[0], weights[0] / total.sum, y, in.value_dim);
    for (int64_t i = 1; i < count; ++i) {
      in.simd->scale(rows[i], weights[i] / total.sum, rows[i], in.value_dim);
      in.simd->apply(Opcode::kAdd, y, rows[i], y, in.value_dim);
    }
  }

  ForwardKernel kernel_;
  int64_t sequences_;  // At most.
  int64_t parts_;
  Ref<float> partial_y_;  // Like the outputs, with a row for each part of each sequence.
  Ref<float> partial_log_sums_;
};

}  // namespace

void add_steps(Plan& plan, const Node& node, const Attention& op) {
  const ForwardKernel kernel{
      .in = {plan, node, op},
      .pages = node.inputs.size() > 4 ? plan.value<const int32_t>(node.inputs[4]) : Ref<const int32_t>{},
      .y = plan.value(node.outputs[0]),
      .log_sums = plan.value(node.outputs[1])};
  const AttentionInputs& in = kernel.in;
  const std::vector reads = {in.q.region, in.k.region, in.v.region, in.sequences.region, kernel.pages.region};
  const int64_t scratch_bytes = RunningSoftmax::scratch_bytes(kernel);
  // A task keeps one head's keys in its cache for several tiles, unless that would leave threads without work.
  const int64_t task_tokens = std::clamp<int64_t>(in.q.rows * op.heads / (8 * plan.threads()), 1, 256);
  plan.add({.kernel = kernel_name(Attention::kName, in.q.rows, in.q.columns),
            .reads = reads,
            .writes = {kernel.y.region, kernel.log_sums.region},
            .tasks = ceil_div(in.q.rows, task_tokens) * op.heads,
            .scratch_bytes = scratch_bytes,
            .operations = [kernel] { return kernel.in.operations(kernel.paged()); },
            .run =
                [=](int64_t task, std::byte* memory) {
                  attend_tokens(kernel, task % op.heads, piece(kernel.y.rows, task_tokens, task / op.heads),
                                Scratch(memory));
                }});
  if (kernel.splits_keys()) SplitKeys(plan, kernel).add_to(plan, {.reads = reads, .scratch_bytes = scratch_bytes});
}

}  // namespace treadle::cpu
