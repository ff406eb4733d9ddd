// Shares a batch's sequences among tasks. The number of tasks is fixed when a program is compiled and the sequences are
// not, so each task looks up what falls in its own tokens.
#pragma once

#include <algorithm>
#include <span>

#include "backends/cpu/plan.h"
#include "ops/sequence.h"

namespace treadle::cpu {

// The used rows of a sequence table.
inline std::span<const Sequence> sequences_in(Ref<int32_t> table) {
  const std::span all(reinterpret_cast<const Sequence*>(table.data()), table.rows);
  return {all.begin(), std::ranges::partition_point(all, [](const Sequence& row) { return row.length > 0; })};
}

// Cuts each sequence into tiles of `tile` tokens from its own start, and calls visit(sequence, its tokens in the tile)
// for the tiles that start within `tokens`.
template <class Visit>
void for_each_tile(std::span<const Sequence> sequences, Range tokens, int64_t tile, Visit visit) {
  auto sequence = std::ranges::upper_bound(sequences, tokens.first, {}, &Sequence::end);
  for (; sequence != sequences.end() && sequence->start < tokens.end(); ++sequence) {
    const int64_t end = std::min(sequence->end(), tokens.end()) - sequence->start;
    for (int64_t index = ceil_div(std::max<int64_t>(0, tokens.first - sequence->start), tile); index * tile < end;
         ++index) {
      visit(*sequence, piece(sequence->length, tile, index));
    }
  }
}

inline void clear(Matrix<float> matrix) {
  for (int64_t row = 0; row < matrix.rows; ++row) std::fill_n(matrix.row(row), matrix.columns, 0.0F);
}

// Clears the rows among `tokens` that are in no sequence.
inline void clear_padding(std::span<const Sequence> sequences, Range tokens, Matrix<float> matrix) {
  const int64_t first = std::max(tokens.first, sequences.empty() ? 0 : sequences.back().end());
  if (first < tokens.end()) clear(matrix.row_block(first, tokens.end() - first));
}

}  // namespace treadle::cpu
