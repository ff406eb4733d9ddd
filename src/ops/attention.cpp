#include "ops/attention.h"

#include <cmath>
#include <numeric>

#include "ops/paged_cache.h"

namespace treadle {
namespace {

template <class T>
Matrix<T> head_of(Matrix<T> all, int64_t head, int64_t head_count) {
  const int64_t width = all.columns / head_count;
  return all.column_block(head * width, width);
}

// One query in one head, and the keys that it sees.
struct Query {
  int64_t token;
  int64_t head;
  int64_t kv_head;
  std::vector<int64_t> key_rows;
  std::vector<double> scores;  // Scaled and capped.
};

// `page_table` is empty where keys are the batch's own rows.
template <class Visit>
void for_each_query(const Attention& form, Inputs inputs, Matrix<const double> page_table, Visit visit) {
  const bool paged = page_table.data != nullptr;
  for (const Sequence& sequence : read_sequences(inputs[3])) {
    const int64_t past = paged ? sequence.position : 0;
    for (int64_t i = 0; i < sequence.length; ++i) {
      for (int64_t head = 0; head < form.heads; ++head) {
        Query query{sequence.start + i, head, head / (form.heads / form.kv_heads)};
        const double* q = head_of(inputs[0], head, form.heads).row(query.token);
        const Matrix<const double> k = head_of(inputs[1], query.kv_head, form.kv_heads);
        const KeyRange keys = form.visible(past + i, past + sequence.length);
        for (int64_t key = keys.begin; key < keys.end; ++key) {
          const int64_t row = paged ? cache_row(page_table, sequence, key) : sequence.start + key;
          const double score = form.scale * std::inner_product(q, q + k.columns, k.row(row), 0.0);
          query.key_rows.push_back(row);
          query.scores.push_back(form.soft_cap > 0 ? form.soft_cap * std::tanh(score / form.soft_cap) : score);
        }
        visit(query);
      }
    }
  }
}

void add_scaled(double* to, double scale, const double* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += scale * from[i];
}

}  // namespace

Types Attention::infer(const Types& inputs) const {
  const TensorType& q = inputs[0];
  const TensorType& v = inputs[2];
  require_matrix(kName, "q", q);
  require_matrix(kName, "v", v);
  require(heads > 0 && kv_heads > 0 && heads % kv_heads == 0 && q.columns() % heads == 0 && v.columns() % kv_heads == 0,
          "attention: {} query heads and {} key-value heads do not divide each other or the widths {} and {}", heads,
          kv_heads, q.columns(), v.columns());
  const bool paged = inputs.size() > 4;
  const int64_t key_rows = paged ? v.rows() : q.rows();
  require_type(kName, "k", inputs[1], f32({key_rows, q.columns() / heads * kv_heads}));
  require_type(kName, "v", v, f32({key_rows, v.columns()}));
  require_type(kName, "sequences", inputs[3], sequence_table_type(inputs[3].rows()));
  require(!paged || inputs[1].dtype == v.dtype, "attention: the caches are {} and {}", inputs[1].dtype, v.dtype);
  if (paged) require_type(kName, "the page table", inputs[4], i32({inputs[4].rows(), inputs[4].columns()}));
  require(leading_values <= v.columns() / kv_heads, "attention: heads of {} do not hold {} values",
          v.columns() / kv_heads, leading_values);
  return {f32({q.rows(), value_dim(v.columns()) * heads}), f32({q.rows(), heads})};
}

void Attention::reference(Inputs inputs, Outputs outputs) const {
  for_each_query(*this, inputs, inputs.size() > 4 ? inputs[4] : Matrix<const double>{}, [&](const Query& query) {
    const double largest = std::ranges::max(query.scores);
    double sum = 0;
    for (const double score : query.scores) sum += std::exp(score - largest);
    const double log_sum = outputs[1](query.token, query.head) = largest + std::log(sum);

    const Matrix<const double> v =
        head_of(inputs[2], query.kv_head, kv_heads).column_block(0, value_dim(inputs[2].columns));
    double* y = head_of(outputs[0], query.head, heads).row(query.token);
    for (size_t j = 0; j < query.scores.size(); ++j) {
      add_scaled(y, std::exp(query.scores[j] - log_sum), v.row(query.key_rows[j]), v.columns);
    }
  });
}

Values Attention::backward(const Backward& node) const {
  require(node.inputs.size() == 4 && leading_values == 0 && !node.output_gradients[1],
          "attention: a cache, leading values and the softmax's denominator have no gradient");
  Values inputs = node.inputs;
  inputs.insert(inputs.end(), {node.outputs[0], node.outputs[1], node.output_gradients[0]});
  return trace(AttentionGradient{*this}, inputs);
}

// With p the softmax:  dv = p dy,  dscore = p (dy·v - dy·y).
void AttentionGradient::reference(Inputs inputs, Outputs outputs) const {
  for_each_query(forward, inputs, {}, [&](const Query& query) {
    const auto query_row = [&](auto all) { return head_of(all, query.head, forward.heads).row(query.token); };
    const auto key_head = [&](auto all) { return head_of(all, query.kv_head, forward.kv_heads); };
    const Matrix<const double> k = key_head(inputs[1]);
    const Matrix<const double> v = key_head(inputs[2]);
    const double* dy = query_row(inputs[6]);
    const double mean = std::inner_product(dy, dy + v.columns, query_row(inputs[4]), 0.0);
    for (size_t j = 0; j < query.scores.size(); ++j) {
      const int64_t row = query.key_rows[j];
      const double p = std::exp(query.scores[j] - inputs[5](query.token, query.head));
      const double cap_slope = forward.soft_cap > 0 ? 1 - std::pow(query.scores[j] / forward.soft_cap, 2) : 1;
      const double ddot =
          p * (std::inner_product(dy, dy + v.columns, v.row(row), 0.0) - mean) * cap_slope * forward.scale;
      add_scaled(query_row(outputs[0]), ddot, k.row(row), k.columns);
      add_scaled(key_head(outputs[1]).row(row), ddot, query_row(inputs[0]), k.columns);
      add_scaled(key_head(outputs[2]).row(row), p, dy, v.columns);
    }
  });
}

}  // namespace treadle
