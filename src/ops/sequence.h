// The one form of a batch. Activations are [tokens, width], and a table says which rows form which sequence. Packed
// training, chunked prefill and decoding differ only in the numbers in that table.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/op.h"

namespace treadle {

// A row of the table, which is i32[capacity, 4]. Sequences lie end to end from token 0. Tokens after the last one are
// padding, and unused rows have length 0 and start where the padding does.
struct Sequence {
  int32_t start = 0;
  int32_t length = 0;
  int32_t position = 0;  // Of its first token: how many earlier tokens its state holds.
  int32_t slot = 0;      // Which state is its own.

  int64_t end() const { return start + length; }
};

inline TensorType sequence_table_type(int64_t capacity) { return i32({capacity, 4}); }

// The table's used rows, for references.
inline std::vector<Sequence> read_sequences(Matrix<const double> table) {
  std::vector<Sequence> sequences;
  for (int64_t row = 0; row < table.rows && table(row, 1) > 0; ++row) {
    const auto field = [&](int column) { return static_cast<int32_t>(table(row, column)); };
    sequences.push_back({field(0), field(1), field(2), field(3)});
  }
  return sequences;
}

}  // namespace treadle
