#include "backends/gpu/lowering/attention_call.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "ops/paged_cache.h"

namespace treadle::gpu {

AttentionCall::AttentionCall(Plan& into, const Node& node, const Attention& op, Ref pages)
    : plan(into),
      form(op),
      q(plan.value(node.inputs[0])),
      k(plan.value(node.inputs[1])),
      v(plan.value(node.inputs[2])),
      sequences(plan.value(node.inputs[3])),
      page_table(pages),
      sharing_heads(op.heads / op.kv_heads),
      key_dim(q.columns / op.heads),
      value_dim(op.value_dim(v.columns)),
      value_stride(v.columns / op.kv_heads),
      most_sequences(std::min({sequences.rows, q.rows, pages ? pages.rows : q.rows})) {
  require(std::in_range<int32_t>(std::max(q.rows * op.heads, k.rows * op.kv_heads)),
          "attention: {} queries and {} keys have too many heads for a GPU; use a smaller batch or context", q.rows,
          k.rows);
  const auto starts_aligned = [&](ValueId id) {
    return plan.graph()[id].type.dtype == DType::kI32 || plan.value(id).starts_aligned(16);
  };
  aligned = key_dim * k.element_bytes % 16 == 0 && value_stride * v.element_bytes % 16 == 0 && value_dim % 4 == 0 &&
            std::ranges::all_of(node.inputs, starts_aligned) && std::ranges::all_of(node.outputs, starts_aligned);
}

int64_t mma_key_width(int64_t key_dim, int64_t value_dim) {
  for (const auto& [key_width, value_width] : {std::pair{64, 64}, {128, 128}, {192, 128}, {256, 256}}) {
    if (key_dim <= key_width && value_dim <= value_width) return key_width;
  }
  return 0;
}

Work AttentionCall::work(double times, int64_t shortest, int64_t longest) const {
  const double per_pair = times * 2 * static_cast<double>(form.heads * (key_dim + value_dim));
  int64_t most_keys = paged() ? page_table.columns * kPageTokens : q.rows;
  if (form.window > 0) most_keys = std::min(most_keys, (form.causal ? 1 : 2) * form.window);
  const int64_t most_queries = std::min(q.rows, most_sequences * longest);
  const auto count = [=, op = form, has_past = paged()](std::span<const Sequence> batch) {
    int64_t pairs = 0;
    for (const Sequence& sequence : batch) {
      if (sequence.length < shortest || sequence.length > longest) continue;
      const int64_t past = has_past ? sequence.position : 0;
      for (int64_t position = past; position < past + sequence.length; ++position) {
        const KeyRange keys = op.visible(position, past + sequence.length);
        pairs += keys.end - keys.begin;
      }
    }
    return per_pair * static_cast<double>(pairs);
  };
  return {per_pair * static_cast<double>(most_queries * most_keys), sequences, count};
}

Ref AttentionCall::room_for_rounded(int64_t heads, int64_t width) const {
  constexpr int64_t kSpareRows = 64;  // Cooperative matrices read whole tiles.
  return plan.temporary(q.rows * heads + kSpareRows, round_up(width, 16), 2);
}

Ref AttentionCall::rounded(ValueId id, int64_t heads) const {
  constexpr int64_t kGroupChunks = 128;
  return plan.derived(id, fmt::format("attention {} {} {}", heads, form.kv_heads, paged()), [&] {
    const Ref x = plan.value(id);
    const int64_t width = x.columns / heads;
    const Ref result = room_for_rounded(heads, width);
    const int64_t all_chunks = x.rows * heads * result.columns / 8;
    plan.launch("attention_rounding", ceil_div(all_chunks, kGroupChunks),
                {{"x", x},
                 {"narrow_x", x.is_narrow()},
                 {"rounded", result},
                 {"aligned", aligned},
                 {"tokens", x.rows},
                 {"kv_heads", form.kv_heads},
                 {"sharing_heads", heads / form.kv_heads},
                 {"all_chunks", all_chunks},
                 {"width", width},
                 {"to_halves", paged()}});
    return result;
  });
}

std::vector<Argument> AttentionCall::rounded_operands(const Node& node, bool queries_in_place) const {
  const bool keys_in_place = paged() || (k.is_narrow() && v.is_narrow());
  return {{"q", queries_in_place ? q : rounded(node.inputs[0], form.heads)},
          {"k", keys_in_place ? k : rounded(node.inputs[1], form.kv_heads)},
          {"v", keys_in_place ? v : rounded(node.inputs[2], form.kv_heads)},
          {"queries_in_place", queries_in_place},
          {"keys_in_place", keys_in_place}};
}

void AttentionCall::launch(std::string_view kernel, int64_t groups, std::vector<Argument> arguments, Work done) const {
  const double soft_cap = std::max(0.0, form.soft_cap * std::numbers::log2e);
  arguments.insert(arguments.end(), {{"sequences", sequences},
                                     {"sequence_capacity", most_sequences},
                                     {"page_table", page_table},
                                     {"slot_pages", page_table.columns},
                                     {"tokens", q.rows},
                                     {"kv_heads", form.kv_heads},
                                     {"sharing_heads", sharing_heads},
                                     {"key_dim", key_dim},
                                     {"value_dim", value_dim},
                                     {"value_stride", value_stride},
                                     {"causal", form.causal},
                                     {"window", std::min<int64_t>(form.window, INT32_MAX)},
                                     {"score_scale", form.scale * std::numbers::log2e},
                                     {"soft_cap", soft_cap},
                                     {"inverse_cap", soft_cap > 0 ? 1 / soft_cap : 0},
                                     {"aligned", aligned}});
  plan.launch(kernel, groups, arguments, std::move(done));
}

void AttentionCall::launch_tiles(std::string_view kernel, AttentionTiling tiling, std::vector<Argument> arguments,
                                 Work done) const {
  const int64_t rows = q.rows * (tiling.owns_keys ? 1 : sharing_heads);
  const int64_t tiles = paged() ? rows / tiling.rows + most_sequences : ceil_div(rows, tiling.rows);
  arguments.insert(arguments.end(),
                   {{"paged", paged()}, {"tile_count", tiles}, {"column_blocks", tiling.column_blocks}});
  launch(kernel, tiles * form.kv_heads * tiling.column_blocks, std::move(arguments), std::move(done));
}

}  // namespace treadle::gpu
