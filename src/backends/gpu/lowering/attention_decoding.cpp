#include <algorithm>
#include <bit>

#include "backends/gpu/lowering/attention_call.h"

namespace treadle::gpu {
namespace {

constexpr int64_t kDecodingGroupsPerCore = 8;  // Enough loads in flight to hide memory's latency.
constexpr int64_t kMostWantedParts = 256;      // One group merges them.
constexpr int64_t kMergedColumns = 64;

int64_t power_of_two_within(int64_t size, int64_t lowest, int64_t highest) {
  return std::clamp(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))), lowest, highest);
}

}  // namespace

void add_attention_decoding(const AttentionCall& call, Ref y, Ref log_sums) {
  Plan& plan = call.plan;
  const int64_t group_heads = power_of_two_within(call.sharing_heads, 2, 16);
  const int64_t head_blocks = ceil_div(call.sharing_heads, group_heads);
  const int64_t fours = ceil_div(call.value_dim, 4);
  const int64_t column_threads = power_of_two_within(fours, 16, 128);
  const int64_t column_blocks = ceil_div(fours, column_threads);
  const int64_t part_groups = call.form.kv_heads * head_blocks * column_blocks;

  const int64_t wanted_parts =
      std::min(kMostWantedParts, ceil_div(kDecodingGroupsPerCore * plan.traits().cores, part_groups));
  const int64_t parts = std::min(wanted_parts + call.most_sequences - 1, call.most_sequences * call.page_table.columns);
  const Ref sums = plan.temporary(parts * call.form.heads, 4 * fours);
  const Ref totals = plan.temporary(parts * call.form.heads, 2);
  const Ref spans = plan.temporary(call.most_sequences, 2);
  call.launch("attention_decoding", parts * part_groups,
              {{"kHeads", group_heads},
               {"kAlignedHalves", call.aligned && call.cache_holds_halves()},
               {"q", call.q},
               {"k", call.k},
               {"v", call.v},
               {"part_sums", sums},
               {"part_totals", totals},
               {"part_spans", spans},
               {"cache_holds_halves", call.cache_holds_halves()},
               {"wanted_parts", wanted_parts},
               {"head_blocks", head_blocks},
               {"column_blocks", column_blocks},
               {"column_threads", column_threads}},
              call.work(1, 1, 1));
  call.launch("attention_merge", call.most_sequences * call.form.heads * ceil_div(call.value_dim, kMergedColumns),
              {{"part_sums", sums}, {"part_totals", totals}, {"part_spans", spans}, {"y", y}, {"log_sums", log_sums}});
}

}  // namespace treadle::gpu
