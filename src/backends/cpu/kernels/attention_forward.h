// What the two forward kernels of attention share: one takes tiles of queries, and the other decoded tokens.
#pragma once

#include "backends/cpu/kernels/attention_tiles.h"

namespace treadle::cpu {

struct ForwardAttention {
  ForwardAttention(Plan& plan, const Node& node, const Attention& op);

  bool paged() const { return pages.region != nullptr; }
  bool is_decoded(const Sequence& sequence) const { return paged() && sequence.length == 1; }
  std::vector<const Region*> reads() const {
    return {in.q.region, in.k.region, in.v.region, in.sequences.region, pages.region};
  }

  // The rows of in.k or in.v for `keys`, which lie in one page.
  CachedRows rows(Ref<float> all, const Sequence& sequence, Range keys) const {
    const int64_t first = paged() ? cache_row(*pages, sequence, keys.first) : sequence.start + keys.first;
    return CachedRows{all.region->data, all.rows, all.columns * stored->element_bytes}.row_block(first, keys.count);
  }
  // The first `width` numbers of one head of those rows.
  CachedRows head(CachedRows all, int64_t kv_head, int64_t width) const {
    return all.column_block(kv_head * (all.columns / in.form.kv_heads), width * stored->element_bytes);
  }

  AttentionInputs in;
  Ref<const int32_t> pages;     // With no region where keys are the batch's own rows.
  const CacheRoutines* stored;  // For the elements of in.k and in.v, which may not be floats.
  Ref<float> y;
  Ref<float> log_sums;
};

// The steps for the sequences that are decoded.
void add_decoding_steps(Plan& plan, const ForwardAttention& kernel);

}  // namespace treadle::cpu
