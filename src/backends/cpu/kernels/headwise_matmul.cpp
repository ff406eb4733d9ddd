// A task is some tokens of one head. It packs them itself, so the whole node is one step.
#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_steps(Plan& plan, const Node& node, const HeadwiseMatMul& op) {
  constexpr int64_t kTaskTokens = 2 * kLeftUnit;
  const Ref<float> x = plan.value(node.inputs[0]);
  const Ref<float> y = plan.value(node.outputs[0]);
  std::vector<RightRef> matrices;
  std::vector reads = {x.region};
  for (const ValueId id : std::span(node.inputs).subspan(1)) {
    reads.push_back(matrices.emplace_back(plan, id, op.transpose).region());
  }
  const int64_t heads = std::ssize(matrices);
  const int64_t in = x.columns / heads;
  const int64_t out = y.columns / heads;
  const Packed form = matrices[0].left_form(std::min(x.rows, kTaskTokens), in);
  const int64_t blocks = ceil_div(x.rows, kTaskTokens);
  plan.add({.kernel = kernel_name(HeadwiseMatMul::kName, y.rows, y.columns),
            .reads = reads,
            .writes = {y.region},
            .tasks = heads * blocks,
            .scratch_bytes = plan.products().scratch_bytes() + form.bytes(),
            .operations = [=] { return 2 * static_cast<double>(y.size()) * static_cast<double>(in); },
            .run =
                [=, &products = plan.products()](int64_t task, std::byte* scratch) {
                  const int64_t head = task / blocks;
                  const Range tokens = piece(x.rows, kTaskTokens, task % blocks);
                  const Packed left = form.at(scratch + products.scratch_bytes());
                  products.pack({(*x).block(tokens.first, tokens.count, head * in, in), true}, left, 0);
                  products.multiply(left, {0, tokens.count}, *matrices[head], {0, out}, {},
                                    (*y).block(tokens.first, tokens.count, head * out, out), scratch);
                }});
}

}  // namespace treadle::cpu
