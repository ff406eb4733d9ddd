// Sequence and page tables for cases. They change from one run to the next, as they do in training and generation.
#pragma once

#include <vector>

#include "backends/selftest/builder.h"

namespace treadle::cases {

struct PackedBatch {
  int64_t tokens;
  Value sequences;
};

// The second run has the sequences in reverse order and, if there are several, lacks the last one.
PackedBatch packed_batch(Builder& builder, const std::vector<int32_t>& lengths, int64_t padding);

struct Continuation {
  int32_t past;  // Tokens that the cache holds already.
  int32_t length;
};

struct PagedBatch {
  int64_t tokens;
  int64_t cache_rows;
  Value sequences;
  Value page_table;
};

// Slots and pages are out of order. In the second run every sequence has advanced by one token.
PagedBatch paged_batch(Builder& builder, const std::vector<Continuation>& continuations, int64_t padding);

}  // namespace treadle::cases
