// What the launches of attention and of its gradient have in common.
#pragma once

#include "backends/gpu/plan.h"
#include "ops/attention.h"

namespace treadle::gpu {

// How a flash kernel cuts up its work. attention_tiles.inc explains the terms.
struct AttentionTiling {
  int64_t rows;
  int64_t column_blocks;
  bool owns_keys = false;
};

// The kSlabs of a kernel with cooperative matrices whose results have `columns`.
constexpr int64_t cooperative_slabs(int64_t columns) { return columns <= 128 ? ceil_div(columns, 64) : 4; }

// The narrowest size that tensor-core kernels are compiled for and that holds these heads, or zero.
int64_t mma_key_width(int64_t key_dim, int64_t value_dim);

struct AttentionCall {
  // The node's inputs start with q, k, v and the sequences. `pages` is empty without a cache.
  AttentionCall(Plan& into, const Node& node, const Attention& op, Ref pages);

  bool paged() const { return static_cast<bool>(page_table); }
  bool cache_holds_halves() const { return paged() && k.element_bytes == 2; }

  // Of both products, for the sequences that have from `shortest` to `longest` tokens, `times` over.
  Work work(double times, int64_t shortest = 1, int64_t longest = INT32_MAX) const;
  // Room for `heads` heads a token in 16 bits.
  Ref room_for_rounded(int64_t heads, int64_t width) const;
  // A 16-bit copy of q, k or v, as attention_rounding leaves it. The gradient takes the forward pass's.
  Ref rounded(ValueId id, int64_t heads) const;
  bool can_read_in_place(Ref queries) const { return sharing_heads == 1 && queries.is_narrow(); }
  // q, k and v for a kernel that includes attention_rounded.inc, with that file's arguments.
  std::vector<Argument> rounded_operands(const Node& node, bool queries_in_place) const;

  // They add the arguments of attention_form.inc and attention_heads.inc, and then of attention_tiles.inc.
  void launch(std::string_view kernel, int64_t groups, std::vector<Argument> arguments, Work done = {}) const;
  void launch_tiles(std::string_view kernel, AttentionTiling tiling, std::vector<Argument> arguments, Work done) const;

  Plan& plan;
  Attention form;
  Ref q;
  Ref k;
  Ref v;
  Ref sequences;
  Ref page_table;
  int64_t sharing_heads;
  int64_t key_dim;
  int64_t value_dim;
  int64_t value_stride;
  int64_t most_sequences;
  bool aligned;  // As attention_heads.inc means it, for all the node's heads.
};

// The sequences of one token over a cache, and the padding.
void add_attention_decoding(const AttentionCall& call, Ref y, Ref log_sums);

}  // namespace treadle::gpu
