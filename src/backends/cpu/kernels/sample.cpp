#include "backends/cpu/kernels/kernels.h"
#include "ops/sample_request.h"

namespace treadle::cpu {

// One task. A session whose logits are in the host's memory samples them without this operation.
void add_steps(Plan& plan, const Node& node, const Sample& /*op*/) {
  const Ref<float> logits = plan.value(node.inputs[0]);
  const Ref<float> requests = plan.value(node.inputs[1]);
  const Ref<float> tokens = plan.value(node.outputs[0]);
  const auto sampler = std::make_shared<RequestSampler>(logits.columns);
  plan.add({.kernel = kernel_name(Sample::kName, logits.rows, logits.columns),
            .reads = {logits.region, requests.region},
            .writes = {tokens.region},
            .tasks = 1,
            .run = [=](int64_t /*task*/, std::byte* /*scratch*/) {
              for (int64_t row = 0; row < logits.rows; ++row) {
                const auto row_of = [&](Ref<float> all) {
                  return std::span<const float>((*all).row(row), all.columns);
                };
                tokens.data()[row] = static_cast<float>(sampler->sample(row_of(logits), row_of(requests)));
              }
            }});
}

}  // namespace treadle::cpu
