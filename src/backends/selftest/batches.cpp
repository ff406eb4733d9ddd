#include "backends/selftest/batches.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "ops/paged_cache.h"
#include "ops/sequence.h"

namespace treadle::cases {
namespace {

// Lays the sequences end to end in a table that has an unused row even when all `count` are present.
Value sequence_table(Builder& builder, int64_t count, const std::function<std::vector<Sequence>(int run)>& make) {
  return builder.integers(sequence_table_type(count + 1).shape, [&](int run, Random) {
    std::vector<Sequence> sequences = make(run);
    sequences.resize(count + 1);
    std::vector<int32_t> fields;
    for (int32_t start = 0; const Sequence& sequence : sequences) {
      fields.insert(fields.end(), {start, sequence.length, sequence.position, sequence.slot});
      start += sequence.length;
    }
    return fields;
  });
}

}  // namespace

PackedBatch packed_batch(Builder& builder, const std::vector<int32_t>& lengths, int64_t padding) {
  const Value table = sequence_table(builder, std::ssize(lengths), [&](int run) {
    std::vector<Sequence> sequences(lengths.size());
    for (size_t i = 0; i < lengths.size(); ++i) sequences[i].length = lengths[i];
    if (run > 0 && sequences.size() > 1) {
      sequences.pop_back();
      std::ranges::reverse(sequences);
    }
    return sequences;
  });
  return {std::accumulate(lengths.begin(), lengths.end(), padding), table};
}

PagedBatch paged_batch(Builder& builder, const std::vector<Continuation>& continuations, int64_t padding) {
  const auto slots = static_cast<int32_t>(continuations.size());
  int64_t tokens = padding;
  int64_t slot_pages = 0;
  for (const auto& [past, length] : continuations) {
    tokens += length;
    slot_pages = std::max(slot_pages, ceil_div(past + length + kRuns - 1, kPageTokens));
  }
  const Value table = sequence_table(builder, slots, [&](int run) {
    std::vector<Sequence> sequences(slots);
    for (int32_t i = 0; i < slots; ++i) {
      const auto& [past, length] = continuations[i];
      sequences[i] = {.length = length, .position = past + run, .slot = (i + 1 + run) % slots};
    }
    return sequences;
  });
  const Value page_table = builder.integers({slots, slot_pages}, [&](int, Random random) {
    std::vector<int32_t> pages(slots * slot_pages);
    std::iota(pages.begin(), pages.end(), 0);
    std::ranges::sort(pages, {}, [&](int32_t page) { return random.bits(page); });
    return pages;
  });
  return {tokens, slots * slot_pages * kPageTokens, table, page_table};
}

}  // namespace treadle::cases
