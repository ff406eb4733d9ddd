#pragma once

#include <algorithm>

#include "graph/graph.h"
#include "ops/sequence.h"

namespace treadle {

struct KeyRange {
  int64_t begin;
  int64_t end;
};

// Softmax attention within each sequence. Consecutive query heads share a key-value head.
//
// Inputs:  q [tokens, heads * key_dim], k [tokens, kv_heads * key_dim], v [tokens, kv_heads * value_dim], sequences.
//          With a fifth input, the page table, k and v are caches of one type that already hold this batch's rows.
// Outputs: [tokens, heads * value_dim], and the log of each softmax's denominator, [tokens, heads]. Padding gets zeros.
struct Attention {
  static constexpr std::string_view kName = "attention";

  int64_t heads;
  int64_t kv_heads;
  float scale;  // Of the scores; usually 1 / sqrt(key_dim).
  bool causal = true;
  int64_t window = 0;  // If positive, a query sees only keys fewer than this many positions away.
  float soft_cap = 0;  // If positive, a score s becomes soft_cap * tanh(s / soft_cap).
  // If positive, only this many columns of each of v's heads are values. One cache can then be both k and v.
  int64_t leading_values = 0;

  int64_t value_dim(int64_t v_columns) const { return leading_values > 0 ? leading_values : v_columns / kv_heads; }

  // Which of a sequence's `key_count` keys the query at `position` sees. Neither bound falls as the position rises.
  KeyRange visible(int64_t position, int64_t key_count) const {
    const int64_t reach = window > 0 ? window : key_count;
    return {std::max<int64_t>(0, position + 1 - reach), std::min(key_count, position + (causal ? 1 : reach))};
  }

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

// Inputs: q, k, v, sequences, attention's two outputs, and the first one's gradient. Outputs: dq, dk, dv.
struct AttentionGradient {
  static constexpr std::string_view kName = "attention_gradient";

  Attention forward;

  static Types infer(const Types& inputs) { return {f32(inputs[0].shape), f32(inputs[1].shape), f32(inputs[2].shape)}; }
  void reference(Inputs inputs, Outputs outputs) const;
};

inline Value attention(const Attention& form, Value q, Value k, Value v, Value sequences, Value page_table = {}) {
  return trace(form, page_table ? Values{q, k, v, sequences, page_table} : Values{q, k, v, sequences})[0];
}

}  // namespace treadle
