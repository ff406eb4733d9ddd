// State that grows by a row for each token, as attention's keys and values do. It is kept in pages, so that sequences
// take memory as they grow and can share a beginning.
#pragma once

#include "graph/graph.h"
#include "ops/sequence.h"

namespace treadle {

inline constexpr int64_t kPageTokens = 64;

// Rounds as a cache of `dtype` does: to the nearest, but never to infinity. NaN stays NaN.
std::vector<std::byte> round_for_cache(std::vector<float> values, DType dtype);

// A cache is [pages * kPageTokens, width], in f32 or f16. The page table, i32[slots, pages a slot], lists each slot's
// pages in order.
template <class T>
int64_t cache_row(Matrix<const T> page_table, const Sequence& sequence, int64_t position) {
  return static_cast<int64_t>(page_table(sequence.slot, position / kPageTokens)) * kPageTokens + position % kPageTokens;
}

// Inputs: cache, x [tokens, width], sequences, page table. The output is the cache itself, with x's rows in it.
struct CacheWrite {
  static constexpr std::string_view kName = "cache_write";

  static Types infer(const Types& inputs);
  static void reference(Inputs inputs, Outputs outputs);
};

inline void write_cache(Value cache, Value x, Value sequences, Value page_table) {
  cache.graph->add_into(CacheWrite{}, {cache, x, sequences, page_table}, {cache});
}

}  // namespace treadle
