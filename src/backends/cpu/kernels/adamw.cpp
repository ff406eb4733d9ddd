#include <array>

#include "backends/cpu/kernels/kernels.h"

namespace treadle::cpu {

void add_steps(Plan& plan, const Node& node, const AdamW& op) {
  std::array<Ref<float>, 8> in;
  Step step{.kernel = std::string(AdamW::kName)};
  for (size_t i = 0; i < in.size(); ++i) {
    in[i] = plan.value(node.inputs[i]);
    step.reads.push_back(in[i].region);
    if (i >= node.outputs.size()) continue;
    require(node.outputs[i] == node.inputs[i], "adamw: it works only in place");
    step.writes.push_back(in[i].region);
  }
  plan.add_by_rows(std::move(step), in[0].size(), 1, [=, &simd = plan.simd()](Range part) {
    const float rate = *in[4].data();
    simd.adamw({.weight = in[0].data() + part.first,
                .gradient = in[1].data() + part.first,
                .mean = in[2].data() + part.first,
                .variance = in[3].data() + part.first,
                .gradient_scale = *in[5].data(),
                .beta1 = op.beta1,
                .beta2 = op.beta2,
                .epsilon = op.epsilon,
                .variance_correction = *in[7].data(),
                .rate = rate * *in[6].data(),
                .shrink = 1 - rate * op.weight_decay},
               part.count);
  });
}

}  // namespace treadle::cpu
