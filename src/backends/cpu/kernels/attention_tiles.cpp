#include "backends/cpu/kernels/attention_tiles.h"

namespace treadle::cpu {
namespace {

// Floats that a product only reads, as its words.
Word* as_words(const float* floats) {
  return reinterpret_cast<Word*>(const_cast<float*>(floats));  // NOLINT(cppcoreguidelines-pro-type-const-cast)
}

Lines in_place(Matrix<const float> left, bool transposed) {
  const int64_t line_stride = transposed ? 1 : left.stride;
  return {as_words(left.data), kTileRows * line_stride, line_stride, transposed ? left.stride : 1};
}

}  // namespace

AttentionInputs::AttentionInputs(Plan& plan, const Node& node, const Attention& attention)
    : simd(&plan.simd()),
      products(*simd, Precision::kF32),
      form(attention),
      q(plan.value(node.inputs[0])),
      k(plan.value(node.inputs[1])),
      v(plan.value(node.inputs[2])),
      sequences(plan.value<int32_t>(node.inputs[3])),
      key_dim(k.columns / form.kv_heads),
      value_dim(form.value_dim(v.columns)),
      query_tile(std::max<int64_t>(32, simd->panel_columns)) {}

double AttentionInputs::operations(bool paged) const {
  int64_t pairs = 0;
  for (const Sequence& sequence : sequences_in(sequences)) {
    const int64_t past = paged ? sequence.position : 0;
    for (int64_t position = past; position < past + sequence.length; ++position) {
      const KeyRange keys = form.visible(position, past + sequence.length);
      pairs += keys.end - keys.begin;
    }
  }
  return 2 * static_cast<double>(pairs) * static_cast<double>(form.heads * (key_dim + value_dim));
}

TileMask::TileMask(const Attention& form, Range positions, int64_t key_count) : form_(&form), count_(positions.count) {
  for (int64_t i = 0; i < count_; ++i) {
    const KeyRange keys = form.visible(positions.first + i, key_count);
    begin_[i] = static_cast<int32_t>(keys.begin);
    end_[i] = static_cast<int32_t>(keys.end);
  }
}

ScoreTile TileMask::over(Matrix<float> scores, Range keys) const {
  return {scores, static_cast<int32_t>(keys.first), begin_.data(), end_.data(), form_->scale, form_->soft_cap};
}

TileProducts::TileProducts(const AttentionInputs& inputs)
    : inputs_(&inputs), routines_(&inputs.simd->at(Precision::kF32)) {}

Matrix<float> TileProducts::dense(int64_t rows, int64_t width, Scratch& scratch) const {
  return scratch.matrix(rows, round_up(width, inputs_->simd->lanes));
}

void TileProducts::copy(Matrix<const float> from, Matrix<float> to) const {
  const int64_t rows = std::min(from.rows, to.rows);
  inputs_->simd->copy_rows(from.block(0, rows, 0, std::min(from.columns, to.columns)), to);
}

Packed TileProducts::query_form(int64_t width, Scratch& scratch) const {
  const Packed form = inputs_->products.form(Side::kRight, true, inputs_->query_tile, width);
  return form.at(scratch.take<std::byte>(form.bytes()));
}

void TileProducts::pack(Matrix<const float> queries, const Packed& packed) const {
  inputs_->products.pack({queries, true}, packed, 0);
}

Matrix<float> TileProducts::dots(Matrix<const float> keys, const Packed& queries, int64_t query_count,
                                 float* memory) const {
  const Matrix<float> result{memory, keys.rows, round_up(query_count, inputs_->simd->lanes)};
  for (int64_t slab = 0; slab < queries.slabs(); ++slab) {
    const Range depth = queries.slab(slab);
    routines_->multiply(in_place(keys.column_block(depth.first, depth.count), false), queries.view(slab, 0),
                        depth.count, {.addend = slab > 0 ? result.data : nullptr, .addend_stride = result.stride},
                        result);
  }
  return result;
}

void TileProducts::mix(Matrix<const float> weights, bool transposed, Matrix<const float> rows, Matrix<float> result,
                       bool onto) const {
  routines_->multiply(in_place(weights, transposed),
                      {as_words(rows.data), inputs_->simd->panel_columns, 1, rows.stride}, rows.rows,
                      {.addend = onto ? result.data : nullptr, .addend_stride = result.stride}, result);
}

}  // namespace treadle::cpu
