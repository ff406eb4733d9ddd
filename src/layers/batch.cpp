#include "layers/batch.h"

#include <algorithm>
#include <numeric>

namespace treadle {

BatchTensors::BatchTensors(Backend& backend, int64_t capacity)
    : backend_(&backend),
      tokens_(backend.allocate(i32({capacity}))),
      positions_(backend.allocate(i32({capacity}))),
      sequences_(backend.allocate(sequence_table_type(capacity))) {}

Batch BatchTensors::bind(Graph& graph) const {
  return {graph.tensor(tokens_), graph.tensor(positions_), graph.tensor(sequences_)};
}

void BatchTensors::write(std::span<const Token> tokens, std::span<const Sequence> sequences) {
  write_padded(*backend_, tokens_, tokens);
  std::vector<int32_t> positions(capacity());
  std::vector<Sequence> table(capacity(), {.start = static_cast<int32_t>(tokens.size())});
  int64_t end = 0;
  for (size_t row = 0; const Sequence& sequence : sequences) {
    assert(sequence.start == end && sequence.length > 0 && sequence.end() <= std::ssize(tokens));
    end = sequence.end();
    std::iota(positions.begin() + sequence.start, positions.begin() + end, sequence.position);
    table[row++] = sequence;
  }
  assert(end == std::ssize(tokens));
  backend_->write(positions_, positions);
  backend_->write(sequences_, table);
}

void BatchTensors::write(std::span<const Token> tokens, std::span<const int32_t> lengths) {
  std::vector<Sequence> sequences;
  for (int32_t start = 0; const int32_t length : lengths) {
    sequences.push_back({start, length});
    start += length;
  }
  write(tokens, sequences);
}

void write_padded(Backend& backend, const Tensor& tensor, std::span<const int32_t> ids) {
  assert(std::ssize(ids) <= tensor.type.size());
  std::vector<int32_t> padded(tensor.type.size(), kIgnoredTarget);
  std::ranges::copy(ids, padded.begin());
  backend.write(tensor, padded);
}

}  // namespace treadle
