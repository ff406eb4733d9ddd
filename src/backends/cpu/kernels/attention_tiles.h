// What flash attention's two directions share. Scores exist one tile at a time, transposed: keys are the left operand,
// and the tile's queries are packed once as the right one.
#pragma once

#include <array>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/sequences.h"

namespace treadle::cpu {

inline constexpr int64_t kKeyTile = kPageTokens;  // So a tile's keys are consecutive rows, in a cache too.
inline constexpr int64_t kMaxQueryTile = 64;

template <class T>
using PerQuery = std::array<T, kMaxQueryTile>;

// Calls visit(part) for the part of `keys` in each page.
template <class Visit>
void for_each_page(Range keys, Visit visit) {
  for (int64_t first = keys.first; first < keys.end(); first = round_up(first + 1, kKeyTile)) {
    visit(Range{first, std::min(round_up(first + 1, kKeyTile), keys.end()) - first});
  }
}

// The inputs of one attention node.
struct AttentionInputs {
  AttentionInputs(Plan& plan, const Node& node, const Attention& attention);

  Matrix<float> query_head(Ref<float> all, int64_t head) const { return head_of(all, head, form.heads); }
  Matrix<float> key_head(Ref<float> all, int64_t kv_head) const { return head_of(all, kv_head, form.kv_heads); }
  int64_t group() const { return form.heads / form.kv_heads; }
  // In the forward pass, for the present sequences.
  double operations(bool paged) const;

  const Simd* simd;
  Products products;
  Attention form;
  Ref<float> q;
  Ref<float> k;
  Ref<float> v;
  Ref<int32_t> sequences;
  int64_t key_dim;
  int64_t value_dim;
  // The narrower a tile, the less of it is wasted above the causal diagonal.
  int64_t query_tile;

 private:
  static Matrix<float> head_of(Ref<float> all, int64_t head, int64_t count) {
    return (*all).column_block(head * (all.columns / count), all.columns / count);
  }
};

// Which keys the queries of one tile see.
class TileMask {
 public:
  // `positions` are the queries'.
  TileMask(const Attention& form, Range positions, int64_t key_count);

  // The keys that any query sees.
  KeyRange seen() const { return {begin_[0], end_[count_ - 1]}; }

  // Calls visit(keys) for each key tile within `span` that any query sees, cut to the keys that some query does.
  template <class Visit>
  void for_each_key_tile(Range span, Visit visit) const {
    const int64_t first = std::max(span.first, seen().begin);
    for_each_page({first, std::min(span.end(), seen().end) - first}, visit);
  }

  ScoreTile over(Matrix<float> scores, Range keys) const;

 private:
  const Attention* form_;
  int64_t count_;
  PerQuery<int32_t> begin_{};  // Spare columns see nothing.
  PerQuery<int32_t> end_{};
};

// The backward pass's products on tiles, in float32. Keys and values are read where they lie.
class TileProducts {
 public:
  explicit TileProducts(const AttentionInputs& inputs);

  // Room for rows of `width`, rounded up to whole vectors.
  Matrix<float> dense(int64_t rows, int64_t width, Scratch& scratch) const;
  // As much as both have. What is left of the rows of `to` becomes zero.
  void copy(Matrix<const float> from, Matrix<float> to) const;

  // Room for `width` columns of a tile's queries, to give to pack() and then dots().
  Packed query_form(int64_t width, Scratch& scratch) const;
  void pack(Matrix<const float> queries, const Packed& packed) const;
  // A row for each key and a column for each of `query_count` queries, rounded up to whole vectors.
  Matrix<float> dots(Matrix<const float> keys, const Packed& queries, int64_t query_count, float* memory) const;
  // weights rows, or with the weights transposed; added to the result if `onto`. Rows are whole vectors.
  void mix(Matrix<const float> weights, bool transposed, Matrix<const float> rows, Matrix<float> result,
           bool onto) const;

 private:
  const AttentionInputs* inputs_;
  const ProductRoutines* routines_;
};

}  // namespace treadle::cpu
