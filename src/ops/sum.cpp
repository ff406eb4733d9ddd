#include "ops/sum.h"

#include "ops/pointwise.h"

namespace treadle {

Types Sum::infer(const Types& inputs) const {
  require_type(kName, "x", inputs[0], f32(inputs[0].shape));
  if (f32(shape).size() != 1) require_type(kName, "the result", f32(shape), f32({inputs[0].columns()}));
  return {f32(shape)};
}

void Sum::reference(Inputs inputs, Outputs outputs) const {
  for (int64_t i = 0; i < inputs[0].size(); ++i) {
    const double x = inputs[0].data[i];
    outputs[0].data[i % outputs[0].size()] += squares ? x * x : x;
  }
}

Values Sum::backward(const Backward& node) const {
  const Value x = node.inputs[0];
  const Value dy = node.output_gradients[0];
  return {squares ? x * dy * 2 : spread(dy, x.type().shape)};
}

}  // namespace treadle
