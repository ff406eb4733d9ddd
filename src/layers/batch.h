// A model's input, as symbols and as the tensors behind them.
#pragma once

#include <span>

#include "core/token.h"
#include "graph/backend.h"
#include "ops/sequence.h"

namespace treadle {

struct Batch {
  Value tokens;      // i32[tokens]
  Value positions;   // i32[tokens]
  Value sequences;   // See ops/sequence.h.
  Value page_table;  // None where no state is kept.
};

// Room for a batch of up to `capacity` tokens. What a batch leaves over is padding.
class BatchTensors {
 public:
  BatchTensors(Backend& backend, int64_t capacity);

  int64_t capacity() const { return tokens_.type.size(); }
  // With no page table.
  Batch bind(Graph& graph) const;

  void write(std::span<const Token> tokens, std::span<const Sequence> sequences);
  // For sequences that each start at position 0.
  void write(std::span<const Token> tokens, std::span<const int32_t> lengths);

 private:
  Backend* backend_;
  Tensor tokens_;
  Tensor positions_;
  Tensor sequences_;
};

// Fills an i32 tensor with `ids` and then -1, which embeddings and targets ignore.
void write_padded(Backend& backend, const Tensor& tensor, std::span<const int32_t> ids);

}  // namespace treadle
