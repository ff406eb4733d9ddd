#include <utility>

#include "backends/gpu/lowering/attention_call.h"
#include "backends/gpu/lowering/lowering.h"

namespace treadle::gpu {
namespace {

struct FlashKernel {
  std::string_view name;
  bool rounds;
  AttentionTiling tiling;
  std::vector<Argument> arguments;  // Its own.
};

FlashKernel choose_flash_kernel(const AttentionCall& call, Ref y) {
  constexpr int64_t kLatentWidth = 576;  // DeepSeek's and Kimi's, which only a cache has.
  const bool may_round =
      call.plan.precision() != Precision::kF32 && (!call.paged() || (call.cache_holds_halves() && call.aligned));
  int64_t width = mma_key_width(call.key_dim, call.value_dim);
  if (width == 0 && call.paged() && call.key_dim <= kLatentWidth) width = kLatentWidth;
  if (may_round && width > 0 && call.plan.has_kernel("attention_mma")) {
    return {"attention_mma",
            true,
            {width <= 128 ? 128 : 64, ceil_div(call.value_dim, 256)},
            {{"kKeyWidth", width}, {"kHalves", call.paged()}, {"narrow_y", y.is_narrow()}}};
  }
  if (may_round && call.plan.has_kernel("attention_cooperative")) {
    return {"attention_cooperative",
            true,
            {64, ceil_div(call.value_dim, 256)},
            {{"kSlabs", cooperative_slabs(call.value_dim)}}};
  }
  return {"attention",
          false,
          {64, ceil_div(call.value_dim, 128)},
          {{"kFours", call.value_dim <= 64 ? 1 : 2}, {"cache_holds_halves", call.cache_holds_halves()}}};
}

void add_flash_attention(const AttentionCall& call, const Node& node, Ref y, Ref log_sums) {
  FlashKernel kernel = choose_flash_kernel(call, y);
  kernel.arguments.append_range(kernel.rounds ? call.rounded_operands(node, call.can_read_in_place(call.q))
                                              : std::vector<Argument>{{"q", call.q}, {"k", call.k}, {"v", call.v}});
  kernel.arguments.insert(kernel.arguments.end(), {{"y", y}, {"log_sums", log_sums}});
  call.launch_tiles(kernel.name, kernel.tiling, std::move(kernel.arguments), call.work(1, call.paged() ? 2 : 1));
}

}  // namespace

void add_launches(Plan& plan, const Node& node, const Attention& op) {
  const AttentionCall call(plan, node, op, node.inputs.size() > 4 ? plan.value(node.inputs[4]) : Ref{});
  const Ref y = plan.value(node.outputs[0]);
  const Ref log_sums = plan.value(node.outputs[1]);
  if (!call.paged() || call.q.rows > 1) add_flash_attention(call, node, y, log_sums);
  if (call.paged()) add_attention_decoding(call, y, log_sums);
}

}  // namespace treadle::gpu
