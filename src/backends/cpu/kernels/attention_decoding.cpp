// Flash attention for decoded tokens, which is bound by reading the cache.
//
// A token's keys are cut into parts, and the parts' results are merged. A task takes one part for all heads, so it
// reads whole rows of the cache, once and in order. Its arithmetic is float32.
#include <bit>
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/attention_forward.h"

namespace treadle::cpu {
namespace {

constexpr int64_t kMostParts = 32;
// The heads take turns on a block of rows while the next is fetched. Two blocks of this size stay in the level-1 cache;
// on Zen 5, twice the size is a tenth slower.
constexpr int64_t kBlockBytes = 16 << 10;
constexpr int64_t kBlockUnit = 8;  // Rows.

// A power of two, which threads share evenly. A page's worth of keys outweighs merging them.
int64_t parts_for(int64_t keys) {
  return std::min<int64_t>(kMostParts, std::bit_floor(static_cast<uint64_t>(ceil_div(keys, kKeyTile))));
}

// A running softmax for every head of one token. Its matrices have a row for each head.
class DecodedPart {
 public:
  DecodedPart(const ForwardAttention& kernel, Scratch& scratch)
      : kernel_(kernel),
        in_(kernel.in),
        weights_(scratch.matrix(in_.form.heads, kKeyTile + kMaxLanes)),
        largest_(scratch.take(in_.form.heads)),
        sum_(scratch.take(in_.form.heads)) {}

  void attend(const Sequence& sequence, Range keys, Matrix<float> mixed, float* log_sums) {
    clear(mixed);
    std::fill_n(largest_, mixed.rows, std::numeric_limits<float>::lowest());
    std::fill_n(sum_, mixed.rows, 0.0F);
    const Matrix<const float> q{(*in_.q).row(sequence.start), in_.form.heads, in_.key_dim};
    const auto of_group = [&](auto all, int64_t kv_head) { return all.row_block(kv_head * in_.group(), in_.group()); };
    for_each_page(keys, [&](Range page) {
      const CachedRows k = kernel_.rows(in_.k, sequence, page);
      const CachedRows v = kernel_.rows(in_.v, sequence, page);
      const CachedRows next = page.end() < keys.end() ? kernel_.rows(in_.k, sequence, {page.end(), 1}) : v;
      for_each_block(k, in_.key_dim, v.data, [&](int64_t kv_head, int64_t first, const CachedRows& rows, auto ahead) {
        const Matrix<float> scores = of_group(weights_, kv_head).column_block(first, rows.rows);
        kernel_.stored->score(of_group(q, kv_head), rows, in_.form.scale, scores, ahead);
      });
      for (int64_t head = 0; head < mixed.rows; ++head) weigh(head, page.count, mixed.row(head));
      for_each_block(v, in_.value_dim, next.data,
                     [&](int64_t kv_head, int64_t first, const CachedRows& rows, auto ahead) {
                       const Matrix<float> weights = of_group(weights_, kv_head).column_block(first, rows.rows);
                       kernel_.stored->mix(weights, rows, of_group(mixed, kv_head), ahead);
                     });
    });
    for (int64_t head = 0; head < mixed.rows; ++head) {
      in_.simd->scale(mixed.row(head), 1 / sum_[head], mixed.row(head), mixed.columns);
      log_sums[head] = largest_[head] + std::log(sum_[head]);
    }
  }

 private:
  // Calls visit(head, first row, the head's rows, its share of the next block). `next` is read after `rows`.
  template <class Visit>
  void for_each_block(CachedRows rows, int64_t width, const std::byte* next, Visit visit) const {
    const int64_t block_rows = std::min(kKeyTile, round_up(ceil_div(kBlockBytes, rows.columns), kBlockUnit));
    const int64_t share_bytes = block_rows * rows.columns / in_.form.kv_heads;
    for (int64_t first = 0; first < rows.rows; first += block_rows) {
      const CachedRows block = rows.row_block(first, std::min(block_rows, rows.rows - first));
      const std::byte* ahead = first + block_rows < rows.rows ? block.row(block_rows) : next;
      for (int64_t kv_head = 0; kv_head < in_.form.kv_heads; ++kv_head) {
        visit(kv_head, first, kernel_.head(block, kv_head, width), ahead + kv_head * share_bytes);
      }
    }
  }

  // Turns a head's scores into weights, and brings its sums to their scale.
  void weigh(int64_t head, int64_t count, float* mixed) {
    const Simd& simd = *in_.simd;
    float* scores = weights_.row(head);
    if (const float cap = in_.form.soft_cap; cap > 0) {
      simd.scale(scores, 1 / cap, scores, count);
      simd.apply(Opcode::kTanh, scores, nullptr, scores, count);
      simd.scale(scores, cap, scores, count);
    }
    const Exponentials page = simd.exponentiate(scores, count, largest_[head]);
    if (page.largest != largest_[head] && sum_[head] != 0) {
      const float rescale = std::exp(largest_[head] - page.largest);
      simd.scale(mixed, rescale, mixed, in_.value_dim);
      sum_[head] *= rescale;
    }
    largest_[head] = page.largest;
    sum_[head] += page.sum;
  }

  const ForwardAttention& kernel_;
  const AttentionInputs& in_;
  Matrix<float> weights_;
  float* largest_;
  float* sum_;
};

// The cuts depend only on the position, so a result depends neither on the number of threads nor on the rest of the
// batch.
class DecodedTokens {
 public:
  DecodedTokens(Plan& plan, const ForwardAttention& kernel)
      : kernel_(kernel),
        sequences_(std::min(kernel.y.rows, kernel.pages.rows)),
        parts_(parts_for(kernel.pages.columns * kPageTokens)),
        partial_y_(plan.temporary(sequences_ * parts_, kernel.y.columns)),
        partial_log_sums_(plan.temporary(sequences_ * parts_, kernel.log_sums.columns)) {}

  void add_to(Plan& plan) const {
    const int64_t heads = kernel_.in.form.heads;
    Scratch sizing;
    const DecodedPart sized(kernel_, sizing);
    plan.add({.kernel = kernel_name("attention in parts", kernel_.in.q.rows, kernel_.in.q.columns),
              .reads = kernel_.reads(),
              .writes = {partial_y_.region, partial_log_sums_.region},
              .tasks = sequences_ * parts_,
              .scratch_bytes = sizing.used(),
              .run = [*this](int64_t task, std::byte* memory) { attend(task, Scratch(memory)); }});
    plan.add_by_rows({kernel_name("attention merge", kernel_.y.rows, kernel_.y.columns),
                      {partial_y_.region, partial_log_sums_.region, kernel_.in.sequences.region},
                      {kernel_.y.region, kernel_.log_sums.region}},
                     sequences_ * heads, parts_ * kernel_.in.value_dim, [*this, heads](Range rows) {
                       for (int64_t row = rows.first; row < rows.end(); ++row) merge(row / heads, row % heads);
                     });
  }

 private:
  // Null if the table's row holds no decoded token.
  const Sequence* decoded(int64_t index) const {
    const std::span sequences = sequences_in(kernel_.in.sequences);
    return index < std::ssize(sequences) && kernel_.is_decoded(sequences[index]) ? &sequences[index] : nullptr;
  }

  Range keys_of(const Sequence& sequence) const {
    const KeyRange seen = kernel_.in.form.visible(sequence.position, sequence.position + 1);
    return {seen.begin, seen.end - seen.begin};
  }

  // A token with fewer parts than tasks spreads them evenly, so that each thread's queue gets some.
  void attend(int64_t task, Scratch scratch) const {
    const Sequence* sequence = decoded(task / parts_);
    if (sequence == nullptr) return;
    const Range keys = keys_of(*sequence);
    const int64_t parts = parts_for(keys.count);
    if (task % (parts_ / parts) != 0) return;
    const Range own = share(keys.count, kBlockUnit, parts, task % parts_ / (parts_ / parts));
    DecodedPart(kernel_, scratch)
        .attend(*sequence, {keys.first + own.first, own.count},
                {(*partial_y_).row(task), kernel_.in.form.heads, kernel_.in.value_dim}, (*partial_log_sums_).row(task));
  }

  // A part weighs as much as its share of the softmax's denominator.
  void merge(int64_t index, int64_t head) const {
    const Sequence* sequence = decoded(index);
    if (sequence == nullptr) return;
    const AttentionInputs& in = kernel_.in;
    const int64_t parts = parts_for(keys_of(*sequence).count);
    const auto of_parts = [&](Ref<float> all) {
      const Matrix<float> rows = in.query_head(all, head);
      return Matrix<float>{rows.row(index * parts_), parts, rows.columns, parts_ / parts * rows.stride};
    };
    const Matrix<float> log_sums = of_parts(partial_log_sums_);
    std::array<float, kMostParts> weights{};
    for (int64_t part = 0; part < parts; ++part) weights[part] = log_sums(part, 0);
    const Exponentials total = in.simd->exponentiate(weights.data(), parts, std::numeric_limits<float>::lowest());
    (*kernel_.log_sums)(sequence->start, head) = total.largest + std::log(total.sum);
    in.simd->scale(weights.data(), 1 / total.sum, weights.data(), parts);

    const Matrix<float> results = of_parts(partial_y_);
    constexpr int64_t kBytes = sizeof(float);
    const CachedRows rows{reinterpret_cast<std::byte*>(results.data), parts, results.columns * kBytes,
                          results.stride * kBytes};
    const Matrix<float> y = in.query_head(kernel_.y, head).row_block(sequence->start, 1);
    clear(y);
    in.simd->cache(DType::kF32).mix({weights.data(), 1, parts}, rows, y, rows.data);
  }

  ForwardAttention kernel_;
  int64_t sequences_;     // At most.
  int64_t parts_;         // Of a token, at most.
  Ref<float> partial_y_;  // Like the outputs, with a row for each task.
  Ref<float> partial_log_sums_;
};

}  // namespace

void add_decoding_steps(Plan& plan, const ForwardAttention& kernel) { DecodedTokens(plan, kernel).add_to(plan); }

}  // namespace treadle::cpu
